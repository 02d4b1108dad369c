//! The files that no ordinary run loads, since another build of them does.

use foldhash::HashSet;

use super::resolved_env::InstalledDist;
use crate::engine::resolve::{Need, Resolution, UnresolvedCause};
use crate::read::model::FileId;
use crate::read::scan::cuda::libraries;
use crate::support::{LibraryName, stem_of};

impl InstalledDist<'_> {
    /// Whether the file is built for a library's version that is not here, while another build is for the
    /// version that is. An optional plug-in of a package that the user only installed is unused too.
    pub fn is_unused(self, file: FileId) -> bool {
        *self.all.is_unused[file].get_or_init(|| {
            let set = self.all.set();
            if self.all.checked.is_none() && libraries::is_plug_in(stem_of(&set[file].path)) {
                return true;
            }
            let needs = &self.all.graph.needs[file];
            let mut lacking = needs.iter().filter(|need| self.is_unmet(need)).map(|need| stem_of(&need.name));
            lacking.any(|stem| {
                !self.gets(file, stem) && set.other_builds(file).any(|other| self.gets(other, stem))
            })
        })
    }

    /// Another build that loads, and has functions in common with the file.
    pub fn working_build(self, file: FileId) -> Option<FileId> {
        let set = self.all.set();
        let functions = |file: FileId| {
            let exports = set[file].elf.symbols.exports();
            exports
                .filter(|symbol| symbol.function && !symbol.weak && !symbol.name.starts_with(b"_"))
                .map(|symbol| symbol.name)
        };
        let loads = |file: FileId| {
            self.has_all_libraries(file)
                && self.all.graph.unresolved(file).iter().all(|each| each.cause == UnresolvedCause::Unlinked)
        };
        let own: HashSet<_> = functions(file).collect();
        set.other_builds(file).find(|&other| loads(other) && functions(other).any(|name| own.contains(name)))
    }

    pub fn would_load(self, file: FileId) -> bool {
        self.all.graph.loader.is_loaded(file) && self.has_all_libraries(file)
    }

    fn has_all_libraries(self, file: FileId) -> bool {
        !self.all.graph.needs[file].iter().any(|need| self.is_unmet(need))
    }

    /// Whether a file needs some version of a library, and gets it.
    fn gets(self, file: FileId, stem: &str) -> bool {
        self.all.graph.needs[file].iter().any(|need| stem_of(&need.name) == stem && self.is_met(need))
    }

    fn is_met(self, need: &Need) -> bool {
        matches!(need.resolution, Resolution::Bundled(..) | Resolution::Dependency(_))
            && !self.is_unmet(need)
            && !LibraryName::parse(&need.name).hashed
    }
}
