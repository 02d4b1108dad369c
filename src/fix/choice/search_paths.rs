//! Which needs may depend on a search path of the build machine, since nothing else leads to their library.

use std::cell::OnceCell;

use crate::engine::imports::Imports;
use crate::engine::provider::Answer;
use crate::engine::resolve::{DistView, Need, Resolution, Transitive};
use crate::fix::changes::is_always_found;
use crate::read::model::FileId;
use crate::support::LibraryName;

/// A distribution as it is after some edits.
#[derive(derive_more::Deref)]
pub struct Edited<'a> {
    #[deref]
    pub view: DistView<'a>,
    /// Planned on first use.
    pub imports: OnceCell<Imports>,
}

impl Edited<'_> {
    fn imports(&self) -> &Imports {
        self.imports.get_or_init(|| Imports::of_input(self.view, None))
    }

    fn is_loaded_first(&self, file: FileId, name: &str) -> bool {
        self.imports().is_loaded_first(self.view, file, name)
    }

    /// For a library that is opened after the import.
    fn is_loaded_by_import(&self, file: FileId, name: &str) -> bool {
        let suppliers = self.dependencies().suppliers(&LibraryName::parse(name));
        let mut modules = suppliers.iter().filter(|each| each.loads_first()).flat_map(|each| each.modules());
        self.alone().brings(file, Transitive::Framework)
            || modules.any(|module| self.imports().imports_outside(self.id, module))
    }

    pub fn is_unresolvable(&self, file: FileId, need: &Need) -> bool {
        let (loader, library) = (&self.alone().loader, LibraryName::parse(&need.name));
        match need.resolution {
            Resolution::Bundled(..) | Resolution::System | Resolution::Driver => false,
            Resolution::Dependency(_) => {
                let suppliers = self.dependencies().suppliers(&library);
                // The library is the interpreter's, or a search path already leads into the dependency's
                // folder.
                if suppliers.is_empty() {
                    return false;
                }
                !(self.alone().searches_supplier(file, &need.name) || self.is_loaded_first(file, &need.name))
            }
            Resolution::Unexplained | Resolution::External => {
                let wheel = self.alone().nvidia_wheel(file, &need.name);
                !wheel.is_some_and(|(_, folders)| loader.searches_for(file, &need.name, &folders))
            }
            Resolution::Unreachable(_) => self.imports().earlier_load(file, &need.name) != Some(Answer::Yes),
            Resolution::NotALibrary { .. } | Resolution::Unreadable => true,
        }
    }

    /// Whether `dlopen` of a name needs none of the build machine's folders.
    pub fn can_open(&self, file: FileId, name: &str) -> bool {
        let (graph, loader) = (self.alone(), &self.alone().loader);
        if is_always_found(name, loader.libc) {
            return true;
        }
        if let Some(member) = loader.anywhere(name).and_then(|node| node.elf()) {
            return loader.opens(file, name, member);
        }
        // Packages install a library under its versioned name alone.
        if name.ends_with(".so") {
            return false;
        }
        let has_supplier = self.dependencies().supplier(&LibraryName::parse(name)).is_some();
        if has_supplier {
            return graph.searches_supplier(file, name) || self.is_loaded_by_import(file, name);
        }
        graph.nvidia_wheel(file, name).is_some_and(|(_, folders)| loader.searches_for(file, name, &folders))
    }

    /// The files that search along a file's search path: itself, and those that inherit the path.
    pub fn searchers(&self, file: FileId, is_inherited: bool) -> Vec<FileId> {
        let loader = &self.alone().loader;
        let mut files = if is_inherited { self.alone().closure(file) } else { vec![file] };
        files.retain(|&each| each == file || loader.libc.passes_paths_on(&loader.set[each].elf));
        files
    }
}
