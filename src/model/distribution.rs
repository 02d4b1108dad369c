//! A package with the facts of its members.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::member::{Content, Depth, Reading};
use crate::input::{FileType, MismatchKind, Package, RecordMismatch};
use crate::package_data::{self, CudaRelease, Described};
use crate::python::{ImportStatements, Script, import_statements, read_script};
use crate::requirements::{self, Requirement};
use crate::scan::File;
use crate::support::{ReadResult, Source, Unchecked, grouped, may_be_library};

pub struct Distribution {
    pub package: Package,
    /// In the order of their paths.
    pub files: Vec<Arc<File>>,
    /// The oldest glibc that the tags promise. It is kept here because each symbol lookup asks for it.
    pub glibc: Option<(u32, u32)>,
    /// By installed path, the type of each entry that is named as a library and is not ELF.
    pub non_elf: HashMap<String, FileType>,
    /// The installed paths of entries that could not be read.
    pub unreadable: Vec<String>,
    /// The Python files that mention loading libraries, by path.
    pub scripts: Vec<(String, Script)>,
    /// Set from the start where the scripts were read.
    mentions_rtld_global: OnceLock<bool>,
    /// Read on first use, since few checks need it.
    import_statements: OnceLock<ImportStatements>,
    requirements: OnceLock<Vec<Requirement>>,
}

impl Distribution {
    pub fn empty(package: Package) -> Self {
        Self {
            glibc: package.metadata.glibc(),
            package,
            requirements: OnceLock::new(),
            files: Vec::new(),
            non_elf: HashMap::new(),
            unreadable: Vec::new(),
            scripts: Vec::new(),
            mentions_rtld_global: OnceLock::new(),
            import_statements: OnceLock::new(),
        }
    }

    /// `contents` come in any order, each with the index of its entry.
    pub(super) fn of(
        package: Package,
        mut contents: Vec<(usize, ReadResult<Content>)>,
        reading: &Reading,
        unchecked: &mut Unchecked,
    ) -> Self {
        contents.sort_by_key(|(index, _)| (&package.entries[*index].path, *index));
        let (mut files, mut scripts) = (Vec::new(), Vec::new());
        let (mut non_elf, mut unreadable) = (HashMap::new(), Vec::new());
        for (index, content) in contents {
            let entry = &package.entries[index];
            match content {
                Ok(Content::Elf(file)) => files.push(*file),
                Ok(Content::Script(script)) => scripts.push((entry.path.clone(), script)),
                Ok(Content::NonElf(what)) => {
                    non_elf.insert(entry.installed.clone(), what);
                }
                Err(error) => {
                    unchecked.refuse(&package.name, Some(&entry.path), error);
                    unreadable.push(entry.installed.clone());
                }
            }
        }
        let mentions_rtld_global = OnceLock::new();
        if reading.depth == Depth::Whole {
            checksum_same_soname_files(&mut files, &package);
            mentions_rtld_global
                .get_or_init(|| scripts.iter().any(|(_, script)| script.mentions_rtld_global));
        }
        let files = files.into_iter().map(Arc::new).collect();
        Self { files, non_elf, unreadable, scripts, mentions_rtld_global, ..Self::empty(package) }
    }

    pub fn absorb(&mut self, other: Self) {
        self.package.entries.extend(other.package.entries);
        self.files.extend(other.files);
        self.non_elf.extend(other.non_elf);
        self.unreadable.extend(other.unreadable);
    }

    /// The `Requires-Dist` lines that apply when no extra is asked for.
    pub fn requirements(&self) -> &[Requirement] {
        self.requirements.get_or_init(|| requirements::declared(&self.package.metadata, &Default::default()))
    }

    pub fn described(&self) -> Option<Described> {
        package_data::describe(&self.package.metadata)
    }

    /// The CUDA releases that it was built for. `None` where its data does not say how to tell.
    pub fn cuda_releases(&self) -> Option<BTreeSet<CudaRelease>> {
        Some(self.described()?.entry.cuda.as_ref()?.read(&self.package))
    }

    pub fn mentions_rtld_global(&self) -> bool {
        *self.mentions_rtld_global.get_or_init(|| {
            let scripts = self.python_members().filter_map(|source| read_script(&*source).ok()?);
            scripts.any(|script| script.mentions_rtld_global)
        })
    }

    /// Whether some Python member imports a top-level module.
    pub fn imports(&self, module: &str) -> bool {
        self.import_statements().top_level_modules.contains(module)
    }

    pub fn import_statements(&self) -> &ImportStatements {
        self.import_statements.get_or_init(|| {
            let each = self.python_members().filter_map(|source| import_statements(&*source).ok());
            each.reduce(ImportStatements::default, ImportStatements::merged)
        })
    }

    fn python_members(&self) -> impl ParallelIterator<Item = Box<dyn Source>> {
        let entries = self.package.entries.par_iter().filter(|entry| entry.path.ends_with(".py"));
        entries.filter_map(|entry| entry.open().ok())
    }

    /// The libraries that are shorter than their record says, and no longer whole ELF files.
    pub fn cut_short(&self) -> impl Iterator<Item = &RecordMismatch> {
        let is_broken = |path: &String| self.unreadable.contains(path) || self.non_elf.contains_key(path);
        self.package
            .mismatches
            .iter()
            .filter(move |each| each.kind == MismatchKind::Shorter && is_broken(&each.installed))
    }

    /// The recorded libraries that are gone or cut short.
    pub fn lost_libraries(&self) -> impl Iterator<Item = &RecordMismatch> {
        let gone = self
            .package
            .mismatches
            .iter()
            .filter(|each| each.kind == MismatchKind::Deleted && may_be_library(&each.path));
        gone.chain(self.cut_short())
    }

    /// Whether a Python member seems to load a library before anything needs it.
    pub fn may_preload(&self, stem: &str) -> bool {
        self.scripts.iter().any(|(_, script)| script.preloads_nvidia || script.opened_stems.contains(stem))
    }

    /// The checksum of one of its files, computed now if it lies on disk.
    pub fn checksum_of(&self, file: &File) -> Option<u32> {
        let entry = || self.package.entries.iter().find(|entry| entry.installed == file.installed);
        file.checksum.or_else(|| entry()?.compute_checksum().ok())
    }
}

fn checksum_same_soname_files(files: &mut [File], package: &Package) {
    let unsummed = files.iter_mut().filter(|file| file.checksum.is_none());
    let alike = grouped(unsummed.filter_map(|file| Some(((file.elf.soname.clone()?, file.size), file))));
    let lookalikes = alike.into_values().filter(|group| group.len() > 1).flatten();
    let mut by_path: HashMap<_, _> = lookalikes.map(|file| (file.path.clone(), file)).collect();
    for entry in &package.entries {
        if let Some(file) = by_path.get_mut(&entry.path) {
            file.checksum = entry.compute_checksum().ok();
        }
    }
}
