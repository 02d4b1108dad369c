//! Among several distributions, finds the library that should have defined a missing import.

use std::collections::HashSet;

use crate::engine::loader::{Loader, system};
use crate::engine::provider::frameworks;
use crate::read::model::{File, FileId};
use crate::read::package_data::Api;
use crate::read::scan::cuda::{Identity, libraries};
use crate::support::stem_of;

pub struct ExpectedProviders<'a> {
    loader: &'a Loader,
    nvidia: HashSet<&'static str>,
    /// The frameworks that the set has, each with its main library.
    frameworks: Vec<(&'static Api, FileId)>,
}

fn nvidia_stem(file: &File) -> Option<&'static str> {
    let library =
        libraries::by_stem(stem_of(file.own_name())).filter(|_| file.cuda.identity != Some(Identity::Stub));
    library.map(|library| library.stem.as_str())
}

impl<'a> ExpectedProviders<'a> {
    /// For a wheel that is resolved alone, there are no such libraries.
    pub fn new(loader: &'a Loader) -> Self {
        let files = || loader.set.files().filter(|(id, _)| loader.config.is_shared && loader.is_loaded(*id));
        let main_library = |(_, api): (_, &'static Api)| {
            let main = files().find(|(_, file)| stem_of(file.own_name()) == api.main_library);
            Some((
                api,
                main.or_else(|| files().find(|(_, file)| api.has_library(stem_of(file.own_name()))))?.0,
            ))
        };
        let nvidia = files().filter_map(|(_, file)| nvidia_stem(file)).collect();
        Self { loader, nvidia, frameworks: frameworks().filter_map(main_library).collect() }
    }

    /// Whether the set has the library of NVIDIA's or the framework that a symbol belongs to.
    pub fn has_owner_of(&self, name: &[u8]) -> bool {
        libraries::owner_of_symbol(name).is_some_and(|library| self.nvidia.contains(library.stem.as_str()))
            || self.frameworks.iter().any(|(api, _)| api.has_cxx_symbol(name))
    }

    /// The file that a symbol belongs to by its prefix or namespace.
    pub fn by_prefix(&self, root: FileId, name: &[u8]) -> Option<FileId> {
        if let Some((api, main)) =
            self.frameworks.iter().find(|(api, _)| api.has_cxx_symbol(name) || api.has_c_symbol(name))
        {
            return self.in_scope(root, |file| stem_of(file.own_name()) == api.main_library).or(Some(*main));
        }
        let library = libraries::owner_of_symbol(name)?;
        self.in_scope(root, |file| nvidia_stem(file) == Some(library.stem.as_str()))
    }

    /// The library of the scope that was loaded in place of `definer`, which has its name.
    pub fn in_place_of(&self, root: FileId, definer: FileId) -> Option<FileId> {
        let name = self.loader.set[definer].own_name();
        let is_library = !self.loader.set[definer].elf.is_python_extension;
        self.in_scope(root, |file| file.own_name() == name).filter(|found| is_library && *found != root)
    }

    /// Another distribution's library that the file links, if only one distribution could be meant.
    pub fn only_neighbour(&self, file: FileId) -> Option<FileId> {
        let (loader, set) = (self.loader, &self.loader.set);
        let linked =
            loader.needs(file).filter(|(_, name, _)| !system::is_system_library(name, loader.libc, None));
        let mut others = linked
            .filter_map(|(.., found)| found.library())
            .filter(|&library| set.owner(library) != set.owner(file) && nvidia_stem(&set[library]).is_none());
        let first = others.next()?;
        others.all(|other| set.owner(other) == set.owner(first)).then_some(first)
    }

    fn in_scope(&self, root: FileId, fits: impl Fn(&File) -> bool) -> Option<FileId> {
        let scope = if self.loader.config.is_shared { self.loader.scope(root) } else { &[] };
        scope.iter().map(|member| member.file).find(|&file| fits(&self.loader.set[file]))
    }
}
