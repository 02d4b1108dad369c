//! Says which provider has a needed library for which the loader finds no file in the set.

use std::cell::OnceCell;

use super::resolution::Resolution;
use crate::engine::loader::{Found, Loader, Node, search_path};
use crate::engine::provider::{Answer, Dependencies, Dependency, Nvidia, Provider, Pythons, System};
use crate::read::input::SITE_PACKAGES;
use crate::read::model::FileId;
use crate::read::scan::cuda::libraries;
use crate::support::LibraryName;

/// For the needs of one file.
pub struct Classifier<'a> {
    pub loader: &'a Loader,
    pub file: FileId,
    pub system: System<'a>,
    pub python: &'a Pythons,
    pub dependencies: &'a dyn Fn() -> &'a Dependencies,
    /// Whether the config lists a library as external.
    pub is_external: &'a dyn Fn(&str) -> bool,
    /// The answer of `searched_dependency`, which is the same for every need.
    pub searched: OnceCell<Option<&'a str>>,
}

impl<'a> Classifier<'a> {
    pub fn classify(&self, name: &str, found: Found) -> Resolution {
        match found {
            Found::Library(library, via) => Resolution::Bundled(library, via),
            Found::Unreadable => Resolution::Unreadable,
            Found::Refused(node) => self.not_a_library(node),
            Found::Nothing(_) if self.system.has_library(name) == Answer::Yes => Resolution::System,
            Found::Nothing(passed_over) => self.explain_absence(name, passed_over),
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
            self.owner_of_folder(name, |_| true)
        } else if Nvidia.has_library(name) == Answer::Yes {
            return Some(Resolution::Driver);
        } else if self.python.has_library(name) == Answer::Yes {
            Some("python")
        } else {
            let is_nvidias = libraries::by_stem(library.stem).is_some() && !library.hashed;
            match (self.dependencies)().has_library(name) {
                Answer::Yes => (self.dependencies)().supplier(&library),
                Answer::Unknown if !is_held && !is_nvidias => self.searched_dependency(name),
                _ => None,
            }
        };
        supplier.map(|name| Resolution::Dependency(name.into()))
    }

    /// A search path into a dependency's folder is evidence where no table lists the dependency's libraries.
    fn searched_dependency(&self, name: &str) -> Option<&str> {
        let entries = search_path::entries(&self.loader.set[self.file].elf, self.loader.libc);
        let mut searched = entries.filter(|entry| entry.searched);
        let may_have = |dependency: &Dependency| dependency.has_library(name) == Answer::Unknown;
        *self.searched.get_or_init(|| searched.find_map(|entry| self.owner_of_folder(entry.text(), may_have)))
    }

    fn owner_of_folder(&self, path: &str, counts: impl Fn(&Dependency) -> bool) -> Option<&'a str> {
        let is_own = self.loader.folder_reached(self.file, path).is_some();
        let path = self.loader.in_site_packages(self.file, path)?;
        let top = path.split('/').find(|folder| *folder != "nvidia")?;
        let fits =
            |dependency: &&Dependency| dependency.is_called(top) || (!is_own && dependency.may_own(top));
        (self.dependencies)().named_like(top).filter(fits).find(|each| counts(each)).map(Dependency::name)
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
