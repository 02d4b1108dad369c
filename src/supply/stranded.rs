//! Needed libraries to which no way is known, so that a path of the build machine may be the only one.

use super::brought::Brought;
use super::dependency::Dependency;
use super::reach::{Need, Reach};
use super::subject::Subject;
use crate::model::FileId;
use crate::support::library_name::LibraryName;

impl Subject<'_> {
    /// Whether a dependency such as PyTorch loads a library on import, or a Python member seems to.
    pub fn is_loaded_first(self, file: FileId, library: &LibraryName) -> bool {
        self.dependencies().suppliers(library).iter().any(|each| each.loads_first())
            || self.distribution().may_preload(library.stem)
            || self.links.brings(file, Brought::Torch)
    }

    /// The same without the guess from Python's text, which may name a library in code that never runs.
    fn is_surely_loaded_first(self, file: FileId, library: &LibraryName) -> bool {
        let is_imported = |each: &&Dependency| {
            each.loads_first() && each.modules().any(|module| self.distribution().imports(module))
        };
        self.links.brings(file, Brought::Torch)
            || self.dependencies().suppliers(library).iter().any(is_imported)
    }

    pub fn is_stranded(self, file: FileId, need: &Need) -> bool {
        let (loader, library) = (&self.links.loader, LibraryName::parse(&need.name));
        match need.reach {
            Reach::Bundled(..) | Reach::System | Reach::Driver => false,
            Reach::Dependency(_) => {
                let suppliers = self.dependencies().suppliers(&library);
                // It is the interpreter's, or a search path is what explained it.
                if suppliers.is_empty() {
                    return false;
                }
                let folders = Vec::from_iter(suppliers.iter().flat_map(|each| each.folders_of(&library)));
                let is_searched = match folders[..] {
                    [] => loader.neighbour_folders(file).any(|folder| {
                        suppliers
                            .iter()
                            .any(|each| each.may_own(folder.split('/').next().unwrap_or_default()))
                    }),
                    _ => loader.searches_for(file, &need.name, &folders),
                };
                !(is_searched || self.is_surely_loaded_first(file, &library))
            }
            Reach::Unexplained | Reach::External => {
                let wheel = self.links.nvidia_wheel(file, &need.name);
                !wheel.is_some_and(|(_, folders)| loader.searches_for(file, &need.name, &folders))
            }
            Reach::Unreachable(_) | Reach::NotALibrary { .. } | Reach::Unreadable => true,
        }
    }

    /// The files that search along a file's search path: itself, and those that inherit the path.
    pub fn searchers(self, file: FileId, is_inherited: bool) -> Vec<FileId> {
        let loader = &self.links.loader;
        let mut files = if is_inherited { self.links.closure(file) } else { vec![file] };
        files.retain(|&each| each == file || loader.libc.passes_paths_on(&loader.set[each].elf));
        files
    }
}
