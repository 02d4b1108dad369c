//! What a file brings into a process, directly and through the libraries that it loads.

use foldhash::{HashMap, HashSet};

use super::graph::DependencyGraph;
use super::resolution::{self, Need, Resolution};
use super::transitive::Transitive;
use crate::engine::provider::is_framework_library;
use crate::read::model::FileId;
use crate::read::scan::cuda::libraries;
use crate::support::stem_of;

impl DependencyGraph {
    /// The file, and the bundled files that it loads.
    pub fn closure(&self, file: FileId) -> Vec<FileId> {
        let (mut files, mut seen, mut next) = (vec![file], HashSet::from_iter([file]), 0);
        while let Some(&current) = files.get(next) {
            files.extend(self.libraries(current).filter(|library| seen.insert(*library)));
            next += 1;
        }
        files
    }

    pub fn brings(&self, file: FileId, what: Transitive) -> bool {
        let mut answers = self.closures.answers.borrow_mut();
        answers.entry(what).or_insert_with_key(|what| self.with_loaders(self.holders(what))).contains(&file)
    }

    fn holders(&self, what: &Transitive) -> Vec<FileId> {
        let needing = |is_it: &dyn Fn(&Need, &str) -> bool| {
            let has_it = |need: &Need| is_it(need, stem_of(&need.name));
            self.needs.entries().filter(|(_, needs)| needs.iter().any(has_it)).map(|(file, _)| file).collect()
        };
        match what {
            Transitive::Stem(wanted) => needing(&|need, stem| {
                let outside = libraries::by_stem(stem).filter(|_| need.resolution.bundled().is_none());
                stem == wanted || outside.is_some_and(|library| library.links.contains(wanted))
            }),
            Transitive::Framework => needing(&|_, stem| is_framework_library(stem)),
            Transitive::Unknown => needing(&is_unknown),
            Transitive::UnknownBesidesFrameworks => {
                needing(&|need, stem| is_unknown(need, stem) && !is_framework_library(stem))
            }
            Transitive::CudaExport { name, is_nvidias } => {
                let exporters = self.cuda_exporters().get(name).into_iter().flatten().copied();
                exporters.filter(|&file| self.set()[file].cuda.identity.is_some() == *is_nvidias).collect()
            }
        }
    }

    fn cuda_exporters(&self) -> &HashMap<Vec<u8>, Vec<FileId>> {
        self.closures.cuda_exporters.get_or_init(|| {
            let mut exporters = HashMap::<_, Vec<_>>::default();
            for (id, file) in self.set().files() {
                for (symbol, _) in file.cuda.api_symbols(&file.elf).filter(|(symbol, _)| symbol.exported) {
                    exporters.entry(symbol.name.into()).or_default().push(id);
                }
            }
            exporters
        })
    }

    fn with_loaders(&self, mut pending: Vec<FileId>) -> HashSet<FileId> {
        let loaders = self.closures.loaders.get_or_init(|| resolution::loaders(&self.needs));
        let mut files = HashSet::default();
        while let Some(file) = pending.pop() {
            if files.insert(file) {
                pending.extend(&loaders[file]);
            }
        }
        files
    }
}

fn is_unknown(need: &Need, stem: &str) -> bool {
    !matches!(need.resolution, Resolution::Bundled(..) | Resolution::System)
        && libraries::by_stem(stem).is_none()
        && !stem.starts_with("libpython")
}
