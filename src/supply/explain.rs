//! Explains a name for which the loader finds no library in the set.

use std::cell::OnceCell;

use super::declared::Dependencies;
use super::dependency::Dependency;
use super::resolution::Resolution;
use crate::input::wheel::SITE_PACKAGES;
use crate::loader::{Found, Libc, Loader, Node, search_path, system};
use crate::model::FileId;
use crate::scan::cuda::libraries::{self, Role};
use crate::support::library_name::LibraryName;

/// For the needs of one file.
pub struct Classifier<'a> {
    pub loader: &'a Loader,
    pub file: FileId,
    pub dependencies: &'a Dependencies,
    /// The glibc that its wheel promises.
    pub glibc: Option<(u32, u32)>,
    /// Whether the user vouches for a library.
    pub is_external: &'a dyn Fn(&str) -> bool,
    /// The answer of `searched_dependency`, which is the same for every need.
    pub searched: OnceCell<Option<&'a str>>,
}

impl<'a> Classifier<'a> {
    pub fn explain(&self, name: &str, found: Found) -> Resolution {
        match found {
            Found::Library(library, via) => Resolution::Bundled(library, via),
            Found::Unreadable => Resolution::Unreadable,
            Found::Refused(node) => self.not_a_library(node),
            Found::Nothing(_) if self.is_system(name) => Resolution::System,
            Found::Nothing(passed_over) => self.explain_absence(name, passed_over),
        }
    }

    /// A real machine has what it has, whatever a policy promises.
    fn is_system(&self, name: &str) -> bool {
        match self.loader.config.machine {
            Some(_) => system::is_always_loaded(name) || Libc::named(name) == Some(self.loader.libc),
            None => system::is_system_library(name, self.loader.libc, self.glibc),
        }
    }

    fn explain_absence(&self, name: &str, passed_over: Option<FileId>) -> Resolution {
        let held_at = self.loader.anywhere(name).and_then(|node| self.path_of(node));
        if let Some(resolution) = self.outside_provider(name, held_at.is_some()) {
            return resolution;
        }
        match (passed_over, held_at) {
            _ if (self.is_external)(name) => Resolution::External,
            (Some(other), _) => self.not_a_library(Node::Elf(other)),
            (None, Some(path)) => Resolution::Unreachable(path),
            (None, None) => Resolution::Unexplained,
        }
    }

    fn outside_provider(&self, name: &str, is_held: bool) -> Option<Resolution> {
        let library = LibraryName::parse(name);
        let supplier = if name.contains('/') {
            self.owner_of_folder(name, true)
        } else if !library.hashed && libraries::role_of(&library) == Some(Role::Driver) {
            return Some(Resolution::Driver);
        } else if ["libpython2", "libpython3"].iter().any(|python| library.stem.starts_with(python)) {
            Some("python")
        } else if is_held || (libraries::by_stem(library.stem).is_some() && !library.hashed) {
            self.dependencies.supplier(&library)
        } else {
            self.dependencies.supplier(&library).or_else(|| self.searched_dependency())
        };
        supplier.map(|name| Resolution::Dependency(name.into()))
    }

    /// A search path into a dependency's folder is evidence where no table lists what it supplies.
    fn searched_dependency(&self) -> Option<&str> {
        let entries = search_path::entries(&self.loader.set[self.file].elf, self.loader.libc);
        let mut searched = entries.filter(|entry| entry.searched);
        *self.searched.get_or_init(|| searched.find_map(|entry| self.owner_of_folder(entry.text(), false)))
    }

    fn owner_of_folder(&self, path: &str, may_be_listed: bool) -> Option<&'a str> {
        let is_own = self.loader.folder_reached(self.file, path).is_some();
        let path = self.loader.in_site_packages(self.file, path)?;
        let top = path.split('/').find(|folder| *folder != "nvidia")?;
        let fits =
            |dependency: &&Dependency| dependency.is_called(top) || (!is_own && dependency.may_own(top));
        let mut owners = self.dependencies.named_like(top).filter(fits);
        owners.find(|dependency| may_be_listed || !dependency.is_listed()).map(Dependency::name)
    }

    fn path_of(&self, node: Node) -> Option<String> {
        if let Node::Elf(file) = node {
            return Some(self.loader.set[file].path.clone());
        }
        let installed = &self.loader.other(node)?.installed;
        Some(installed.trim_start_matches(SITE_PACKAGES).trim_start_matches('/').into())
    }

    fn not_a_library(&self, node: Node) -> Resolution {
        let set = &self.loader.set;
        let what = match (node, self.loader.other(node)) {
            (Node::Elf(file), _) => match &set[file].elf {
                elf if elf.machine != set[self.file].elf.machine => format!("a file for {}", elf.machine),
                elf => elf.kind.instead_of_library().unwrap_or_default().into(),
            },
            (_, Some(other)) => other.what.into(),
            (_, None) => return Resolution::Unreadable,
        };
        Resolution::NotALibrary { path: self.path_of(node).unwrap_or_default(), what }
    }
}
