//! A loaded set, with an explanation for every need.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashSet;
use index_vec::IndexVec;

use super::brought::Closures;
use super::declared::Dependencies;
use super::dependency::Dependency;
use super::explain::Classifier;
use super::packages::{is_torch_symbol, may_be_torch_symbol};
use super::resolution::Need;
use super::runtime::{self, RuntimeUse};
use super::unresolved::{self, Unresolved};
use crate::loader::Loader;
use crate::model::{DistributionId, FileId, PerFile, Set};
use crate::support::library_name::LibraryName;

pub struct DependencyGraph {
    pub loader: Loader,
    pub dependencies: IndexVec<DistributionId, Dependencies>,
    pub needs: PerFile<Vec<Need>>,
    /// The majors of the shared runtimes that a file needs, itself or through bundled libraries.
    pub loaded_runtime_majors: PerFile<BTreeSet<u32>>,
    /// Kept, since it is asked for each symbol.
    has_torch: IndexVec<DistributionId, bool>,
    pub(super) closures: Closures,
    pub(super) toolkits: PerFile<OnceCell<Option<u32>>>,
    pub(super) common_toolkit: OnceCell<Option<u32>>,
    outside_torch_imports: OnceCell<HashSet<Vec<u8>>>,
    unresolved: OnceCell<PerFile<Vec<Unresolved>>>,
    unaccounted: OnceCell<PerFile<Vec<Unresolved>>>,
}

impl DependencyGraph {
    /// `is_external` says whether the user vouches for a library that a file needs.
    /// `dependencies` are those of each distribution that the set does not hold.
    pub fn explain(
        loader: Loader,
        dependencies: IndexVec<DistributionId, Dependencies>,
        is_external: &dyn Fn(FileId, &str) -> bool,
    ) -> Self {
        let set = &loader.set;
        let wheels = || set.distributions().map(|(_, distribution)| &distribution.package.wheel);
        let glibcs: IndexVec<DistributionId, _> = wheels().map(|wheel| wheel.glibc()).collect();
        let needs = set.per_file(|file, _| {
            let classifier = Classifier {
                loader: &loader,
                file,
                dependencies: &dependencies[set.owner(file)],
                glibc: glibcs[set.owner(file)],
                is_external: &|name| is_external(file, name),
                searched: OnceCell::new(),
            };
            let need = |(tag, name, found)| Need {
                tag,
                resolution: classifier.explain(name, found),
                name: name.into(),
            };
            loader.needs(file).map(need).collect()
        });
        let loaded_runtime_majors = runtime::loaded_majors(set, &needs);
        let has_torch = dependencies.iter().map(|own| own.iter().any(Dependency::brings_torch)).collect();
        Self {
            has_torch,
            toolkits: set.per_file(|_, _| OnceCell::new()),
            loader,
            dependencies,
            needs,
            loaded_runtime_majors,
            closures: Closures::default(),
            common_toolkit: OnceCell::new(),
            outside_torch_imports: OnceCell::new(),
            unresolved: OnceCell::new(),
            unaccounted: OnceCell::new(),
        }
    }

    pub fn set(&self) -> &Set {
        &self.loader.set
    }

    pub fn unresolved(&self, file: FileId) -> &[Unresolved] {
        &self.unresolved.get_or_init(|| self.find_unresolved(|_| true))[file]
    }

    /// `unresolved`, and also the imports that it leaves to outside libraries whose symbols are unknown.
    pub fn unaccounted(&self, file: FileId) -> &[Unresolved] {
        &self.unaccounted.get_or_init(|| self.find_unresolved(may_be_torch_symbol))[file]
    }

    fn find_unresolved(&self, may_be_outside: fn(&[u8]) -> bool) -> PerFile<Vec<Unresolved>> {
        unresolved::find(&self.loader, &self.needs, &|file| self.depends_on_torch(file), may_be_outside)
    }

    /// The names in libtorch's namespaces that some file imports, and none defines.
    pub fn outside_torch_imports(&self) -> &HashSet<Vec<u8>> {
        self.outside_torch_imports.get_or_init(|| {
            let tables = || self.set().files().map(|(_, file)| &file.elf.symbols);
            let imports = tables().flat_map(|table| table.imports());
            let of_torch = imports.filter(|symbol| is_torch_symbol(symbol.name));
            let (mut names, digests): (HashSet<_>, HashSet<_>) =
                of_torch.map(|symbol| (symbol.name.to_vec(), symbol.digest)).unzip();
            for export in
                tables().flat_map(|table| table.exports()).filter(|each| digests.contains(&each.digest))
            {
                names.remove(export.name);
            }
            names
        })
    }

    pub fn runtimes(&self, file: FileId) -> Vec<RuntimeUse<'_>> {
        runtime::used_by(self.set(), file, &self.needs[file])
    }

    /// A dependency, declared by the file's wheel, that supplies a library of this name.
    pub fn supplier(&self, file: FileId, library: &str) -> Option<&str> {
        self.dependencies[self.set().owner(file)].supplier(&LibraryName::parse(library))
    }

    pub fn depends_on_torch(&self, file: FileId) -> bool {
        self.has_torch[self.set().owner(file)]
    }
}
