//! Libraries that the machine puts before the environment's own.

use super::resolved_env::InstalledDist;
use crate::engine::loader::Via;
use crate::engine::resolve::Resolution;
use crate::read::model::FileId;
use crate::support::file_name;

/// A file gets a library through LD_LIBRARY_PATH, in place of its own or a dependency's copy.
pub struct Shadowed {
    pub file: FileId,
    pub library: FileId,
    pub copy: FileId,
}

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
        if !self.all.is_system_file(library) {
            return None;
        }
        let set = self.all.set();
        let copies = self.all.copies(file_name(&set[library].path)).iter().copied();
        // Comparing the content would read gigabytes.
        let symbols = |file: FileId| set[file].elf.symbols.all().map(|symbol| (symbol.name, symbol.size));
        let differs =
            |&copy: &FileId| set[copy].size != set[library].size || !symbols(copy).eq(symbols(library));
        copies.filter(differs).max_by_key(|&copy| self.is_own_or_required(copy))
    }

    pub fn shadowed(self) -> Vec<Shadowed> {
        let mut rows = Vec::new();
        for (file, need) in self.all.graph.needs_of(self.files()) {
            let Resolution::Bundled(library, Via::LibraryPath) = need.resolution else { continue };
            let copy = self.shadowed_by(library).filter(|&copy| self.is_own_or_required(copy));
            rows.extend(copy.map(|copy| Shadowed { file, library, copy }));
        }
        rows
    }
}
