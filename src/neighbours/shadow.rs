//! Libraries that the machine puts before the environment's own.

use super::resolved_env::InstalledDist;
use crate::loader::Via;
use crate::model::FileId;
use crate::resolve::Resolution;
use crate::support::file_name;

impl InstalledDist<'_> {
    /// The setting of the machine, such as LD_LIBRARY_PATH, by which the loader found a library.
    pub fn setting_behind(self, library: FileId) -> Option<Via> {
        let mut needs = self.all.graph.needs.iter().flatten();
        needs.find_map(|need| match need.resolution {
            Resolution::Bundled(found, via @ (Via::LibraryPath | Via::ProgramPath | Via::System))
                if found == library =>
            {
                Some(via)
            }
            _ => None,
        })
    }

    /// The environment's own, different copy of one of the machine's libraries.
    pub fn shadowed_by(self, library: FileId) -> Option<FileId> {
        let set = self.all.set();
        let copies = self
            .all
            .soname_index
            .get(file_name(&set[library].path))
            .filter(|_| self.all.is_system_file(library))?;
        // Comparing the content would read gigabytes.
        let symbols = |file: FileId| set[file].elf.symbols.all().map(|symbol| (symbol.name, symbol.size));
        let differing = copies
            .iter()
            .copied()
            .filter(|&copy| set[copy].size != set[library].size || !symbols(copy).eq(symbols(library)));
        differing
            .max_by_key(|&copy| set.owner(copy) == self.id || self.all.depends_on(self.id, set.owner(copy)))
    }

    /// Each of its needs that LD_LIBRARY_PATH serves, in place of a copy of its own or of a dependency's:
    /// the file, the library that it gets, and that copy.
    pub fn shadowed(self) -> Vec<[FileId; 3]> {
        let (set, mut rows) = (self.all.set(), Vec::new());
        for file in self.files() {
            for need in &self.all.graph.needs[file] {
                let Resolution::Bundled(library, Via::LibraryPath) = need.resolution else { continue };
                let is_meant = |copy: &FileId| {
                    set.owner(*copy) == self.id || self.all.depends_on(self.id, set.owner(*copy))
                };
                rows.extend(self.shadowed_by(library).filter(is_meant).map(|copy| [file, library, copy]));
            }
        }
        rows
    }
}
