//! A loaded set of distributions, with the resolution of every need.

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use super::classify::Classifier;
use super::resolution::Need;
use super::runtime::{self, RuntimeUse};
use super::torch_answers::TorchAnswers;
use super::transitive::Closures;
use super::unresolved::{self, Unresolved};
use crate::engine::loader::{Libc, Loader, LoaderConfig};
use crate::engine::provider::{Dependencies, Pythons, System, dependencies, frameworks};
use crate::read::model::{File, FileId, PerDistribution, PerFile, Set};
use crate::support::LibraryName;

/// In an environment these take a walk over all requirements, which few distributions come to need.
pub type LazyDependencies = LazyCell<Dependencies, Box<dyn FnOnce() -> Dependencies>>;

/// Takes an input, a file and a library, and says whether the config lists the library as external.
pub type IsExternal = Rc<dyn Fn(&str, &str, &str) -> bool>;

/// Holds the overlay of `DistView::alone`, once something asks for it.
pub type LazyOverlay = OnceCell<Box<DependencyGraph>>;

pub struct DependencyGraph {
    pub loader: Loader,
    /// Each distribution's dependencies that are not in the set.
    pub dependencies: PerDistribution<LazyDependencies>,
    pub needs: PerFile<Vec<Need>>,
    /// The majors of the shared runtimes that a file needs, itself or through bundled libraries.
    pub loaded_runtime_majors: PerFile<BTreeSet<u32>>,
    pub is_external: IsExternal,
    pub(super) input_alone: LazyOverlay,
    pythons: PerDistribution<Pythons>,
    pub(super) closures: Closures,
    pub(super) toolkits: PerFile<OnceCell<Option<u32>>>,
    pub(super) common_toolkit: OnceCell<Option<u32>>,
    pub(super) torch: PerDistribution<TorchAnswers>,
    unresolved: OnceCell<PerFile<Vec<Unresolved>>>,
    unaccounted: OnceCell<PerFile<Vec<Unresolved>>>,
}

impl DependencyGraph {
    /// Resolves a set of one distribution, whose dependencies are known only by description.
    pub fn of_one(set: Set, is_external: IsExternal) -> Self {
        let libc = Libc::of(&set[set.last()]);
        let declared = set.per_distribution(|_, distribution| {
            let distribution = distribution.clone();
            LazyDependencies::new(Box::new(move || dependencies(&distribution)))
        });
        Self::new(Loader::load(set, libc, LoaderConfig::default()), declared, is_external)
    }

    pub fn new(
        loader: Loader,
        dependencies: PerDistribution<LazyDependencies>,
        is_external: IsExternal,
    ) -> Self {
        let set = &loader.set;
        let pythons = set.per_distribution(|_, distribution| Pythons::of(distribution));
        let needs = set.per_file(|file, File { path, .. }| {
            let owner = set.owner(file);
            let classifier = Classifier {
                loader: &loader,
                file,
                system: System::of(&loader, file),
                python: &pythons[owner],
                dependencies: &|| &dependencies[owner],
                is_external: &|name| is_external(&set[owner].package.name, path, name),
                searched: OnceCell::new(),
            };
            let need = |(tag, name, found)| Need {
                tag,
                resolution: classifier.classify(name, found),
                name: name.into(),
            };
            loader.needs(file).map(need).collect()
        });
        Self {
            loaded_runtime_majors: runtime::loaded_majors(set, &needs),
            toolkits: set.per_file(|_, _| OnceCell::new()),
            torch: set.per_distribution(|_, _| TorchAnswers::default()),
            input_alone: OnceCell::new(),
            is_external,
            loader,
            dependencies,
            needs,
            pythons,
            closures: Closures::default(),
            common_toolkit: OnceCell::new(),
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
        &self.unaccounted.get_or_init(|| {
            self.find_unresolved(|name| frameworks().any(|(_, api)| api.may_have_symbol(name)))
        })[file]
    }

    fn find_unresolved(&self, may_be_outside: fn(&[u8]) -> bool) -> PerFile<Vec<Unresolved>> {
        let dependencies = |file| self.dependencies_of(file);
        unresolved::find(&self.loader, &self.needs, &self.pythons, &dependencies, may_be_outside)
    }

    pub fn needs_of(&self, files: impl IntoIterator<Item = FileId>) -> impl Iterator<Item = (FileId, &Need)> {
        files.into_iter().flat_map(|file| self.needs[file].iter().map(move |need| (file, need)))
    }

    /// The files of the set that a file loads directly.
    pub fn libraries(&self, file: FileId) -> impl Iterator<Item = FileId> {
        self.needs[file].iter().filter_map(|need| need.resolution.bundled())
    }

    pub fn runtime_majors(&self, file: FileId) -> BTreeSet<u32> {
        self.runtimes(file).iter().filter_map(|runtime| Some(runtime.version?.major)).collect()
    }

    pub fn runtimes(&self, file: FileId) -> Vec<RuntimeUse<'_>> {
        runtime::used_by(self.set(), file, &self.needs[file])
    }

    /// A dependency, declared by the file's wheel, that supplies a library of this name.
    pub fn supplier(&self, file: FileId, library: &str) -> Option<&str> {
        self.dependencies_of(file).supplier(&LibraryName::parse(library))
    }

    /// Whether a search path leads a file to where a declared dependency installs a library.
    pub fn searches_supplier(&self, file: FileId, name: &str) -> bool {
        let library = LibraryName::parse(name);
        let suppliers = self.dependencies_of(file).suppliers(&library);
        let folders = Vec::from_iter(suppliers.iter().flat_map(|each| each.folders_of(&library)));
        let is_suppliers = |folder: String| {
            suppliers.iter().any(|each| each.may_own(folder.split('/').next().unwrap_or_default()))
        };
        match folders[..] {
            [] => self.loader.neighbour_folders(file).any(is_suppliers),
            _ => self.loader.searches_for(file, name, &folders),
        }
    }

    pub fn dependencies_of(&self, file: FileId) -> &Dependencies {
        &self.dependencies[self.set().owner(file)]
    }
}
