//! A loaded set, with an explanation for every need.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use index_vec::IndexVec;

use super::dependency::{self, Dependency};
use super::explain::Explainer;
use super::reach::Need;
use super::runtime::{self, RuntimeUse};
use super::unresolved::{self, Unresolved};
use crate::loader::Loader;
use crate::model::{DistributionId, FileId, PerFile, Set};
use crate::support::library_name::LibraryName;

pub struct Links {
    pub loader: Loader,
    pub dependencies: IndexVec<DistributionId, Vec<Dependency>>,
    pub needs: PerFile<Vec<Need>>,
    /// The majors of the shared runtimes that a file needs, itself or through bundled libraries.
    pub loaded_runtime_majors: PerFile<BTreeSet<u32>>,
    /// Kept, since it is asked for each symbol.
    has_torch: IndexVec<DistributionId, bool>,
    unresolved: OnceCell<PerFile<Vec<Unresolved>>>,
}

impl Links {
    /// `is_external` says whether the user vouches for a library that a file needs.
    pub fn explain(loader: Loader, is_external: &dyn Fn(FileId, &str) -> bool) -> Self {
        let set = &loader.set;
        let wheels = || set.distributions().map(|(_, distribution)| &distribution.package.wheel);
        let dependencies: IndexVec<DistributionId, _> = wheels().map(dependency::dependencies).collect();
        let glibcs: IndexVec<DistributionId, _> = wheels().map(|wheel| wheel.glibc()).collect();
        let needs = set.per_file(|file, _| {
            let explainer = Explainer {
                loader: &loader,
                file,
                dependencies: &dependencies[set.owner(file)],
                glibc: glibcs[set.owner(file)],
                is_external: &|name| is_external(file, name),
            };
            let need =
                |(tag, name, found)| Need { tag, reach: explainer.explain(name, found), name: name.into() };
            loader.needs(file).map(need).collect()
        });
        let loaded_runtime_majors = runtime::loaded_majors(set, &needs);
        let torch = LibraryName::parse("libtorch.so");
        let has_torch =
            dependencies.iter().map(|own| dependency::supplier_among(own, &torch).is_some()).collect();
        Self { has_torch, loader, dependencies, needs, loaded_runtime_majors, unresolved: OnceCell::new() }
    }

    pub fn set(&self) -> &Set {
        &self.loader.set
    }

    pub fn unresolved(&self, file: FileId) -> &[Unresolved] {
        let find = || unresolved::find(&self.loader, &self.needs, &|file| self.depends_on_torch(file));
        &self.unresolved.get_or_init(find)[file]
    }

    pub fn runtimes(&self, file: FileId) -> Vec<RuntimeUse<'_>> {
        runtime::used_by(self.set(), file, &self.needs[file])
    }

    /// A dependency, declared by the file's wheel, that supplies a library of this name.
    pub fn supplier(&self, file: FileId, library: &str) -> Option<&str> {
        dependency::supplier_among(&self.dependencies[self.set().owner(file)], &LibraryName::parse(library))
    }

    pub fn depends_on_torch(&self, file: FileId) -> bool {
        self.has_torch[self.set().owner(file)]
    }
}
