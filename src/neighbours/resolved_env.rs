//! A set of several distributions, loaded together.

use std::cell::OnceCell;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;

use super::clash::{self, Clash};
use super::machine;
use super::overwrite::{self, Overwrite};
use super::preloads::{self, SonameIndex};
use super::requirement_graph::{self, RequirementGraph};
use crate::elf::Kind;
use crate::input;
use crate::loader::{Libc, Loader, LoaderConfig, Machine};
use crate::model::{Distribution, DistributionId, FileId, PerFile, Reading, Set};
use crate::supply::requirement::Requirement;
use crate::supply::{Dependencies, DependencyGraph, Resolution, dependencies};
use crate::support::library_name::{LibraryName, may_be_library};
use crate::support::pattern::file_name;
use crate::support::unchecked::Unchecked;

/// Whether the user vouches for a library that a file of an input needs.
pub type IsExternal<'a> = dyn Fn(&str, &str, &str) -> bool + 'a;

pub struct ResolvedEnv {
    pub graph: DependencyGraph,
    /// The one distribution that is judged. Without one, all are.
    pub checked: Option<DistributionId>,
    /// The stand-in for the files outside the environment.
    pub machine: Option<DistributionId>,
    pub overwrites: Vec<Overwrite>,
    pub(super) requirements: RequirementGraph,
    pub(super) soname_index: SonameIndex,
    /// The shelf's names, by their stems.
    pub(super) same_soname: HashMap<String, Vec<String>>,
    pub(super) met_stems: IndexVec<DistributionId, OnceCell<HashSet<String>>>,
    pub(super) is_unused: PerFile<OnceCell<bool>>,
    /// The first place of each name among a file's needs.
    pub(super) need_places: PerFile<OnceCell<HashMap<String, usize>>>,
    clashes: OnceCell<Vec<Clash>>,
}

/// A distribution among the others.
#[derive(Clone, Copy)]
pub struct InstalledDist<'a> {
    pub all: &'a ResolvedEnv,
    pub id: DistributionId,
}

impl ResolvedEnv {
    /// The last distribution is judged, and the others supply it.
    pub fn around_last(set: Set, is_external: &IsExternal) -> Self {
        let last = set.distributions().last().map(|(id, last)| (id, Libc::of(last)));
        let (checked, libc) = last.unzip();
        Self::load(set, libc.unwrap_or(Libc::Glibc), checked, None, is_external)
    }

    pub fn of_wheels(set: Set, is_external: &IsExternal) -> Self {
        let libc = Libc::of_all(&set);
        Self::load(set, libc, None, None, is_external)
    }

    pub fn on_this_machine(
        mut set: Set,
        interpreter: Option<&Path>,
        reading: &Reading,
        is_external: &IsExternal,
        unchecked: &mut Unchecked,
    ) -> Self {
        let (machine, libc, own) = machine::explore(&mut set, interpreter, reading);
        let all = Self::load(set, libc, None, Some(machine), is_external);
        let needs =
            all.graph.needs.iter().flatten().filter(|need| matches!(need.resolution, Resolution::Unreadable));
        let reached: Vec<_> = needs.map(|need| file_name(&need.name)).collect();
        let is_reached =
            |path: &str| reached.contains(&file_name(path)) || interpreter == Some(Path::new(path));
        unchecked
            .unreadable
            .extend(own.unreadable.into_iter().filter(|note| note.file.as_deref().is_some_and(is_reached)));
        all
    }

    fn load(
        set: Set,
        libc: Libc,
        checked: Option<DistributionId>,
        settings: Option<Machine>,
        is_external: &IsExternal,
    ) -> Self {
        let machine = settings.as_ref().and(set.distributions().last()).map(|(id, _)| id);
        let (overwrites, mut passive) = overwrite::find(&set);
        let (requirements, absent) = requirement_graph::resolve(&set);
        let absent = absent.into_iter().map(Dependencies::from_iter).collect();
        let soname_index =
            preloads::soname_index(&set, |file| !passive.contains(&file) && Some(set.owner(file)) != machine);
        let preloads = preloads::arrange(&set, libc, &requirements, &soname_index);
        let others = set.files().map(|(id, _)| id).filter(|&id| Some(set.owner(id)) != checked);
        passive.extend(others.filter(|&id| Some(set.owner(id)) == machine || !is_imported(&set, id)));
        let names = set.per_file(|id, file| (set[set.owner(id)].package.name.clone(), file.path.clone()));
        let config = LoaderConfig { is_shared: true, passive, preloads, machine: settings };
        let is_external = |file: FileId, name: &str| is_external(&names[file].0, &names[file].1, name);
        let graph = DependencyGraph::explain(Loader::load(set, libc, config), absent, &is_external);
        let mut same_soname = HashMap::<_, Vec<_>>::default();
        for name in soname_index.keys() {
            same_soname.entry(LibraryName::parse(name).stem.into()).or_default().push(name.clone());
        }
        Self {
            met_stems: graph.set().distributions().map(|_| OnceCell::new()).collect(),
            is_unused: graph.set().per_file(|_, _| OnceCell::new()),
            need_places: graph.set().per_file(|_, _| OnceCell::new()),
            clashes: OnceCell::new(),
            graph,
            checked,
            machine,
            overwrites,
            requirements,
            soname_index,
            same_soname,
        }
    }

    pub fn checked_dist(&self) -> Option<InstalledDist<'_>> {
        self.checked.map(|id| InstalledDist { all: self, id })
    }

    pub fn set(&self) -> &Set {
        self.graph.set()
    }

    pub fn owner(&self, file: FileId) -> &Distribution {
        &self.set()[self.set().owner(file)]
    }

    pub fn is_system_file(&self, file: FileId) -> bool {
        Some(self.set().owner(file)) == self.machine
    }

    pub fn clashes(&self) -> &[Clash] {
        self.clashes.get_or_init(|| clash::find(&self.graph, |file| !self.is_system_file(file)))
    }

    pub fn depends_on(&self, dependent: DistributionId, dependency: DistributionId) -> bool {
        self.requirements.depends_on(dependent, dependency)
    }
}

/// Whether Python code may load a file directly. Programs do not count, nor what conda keeps in `lib`.
fn is_imported(set: &Set, id: FileId) -> bool {
    let (file, package) = (&set[id], &set[set.owner(id)].package);
    let is_condas = package.kind == input::Kind::Installed
        && !package.wheel.has_dist_info
        && !file.installed.contains("/site-packages/");
    file.elf.kind == Kind::SharedLibrary && may_be_library(&file.path) && !is_condas
}

impl<'a> InstalledDist<'a> {
    pub fn distribution(self) -> &'a Distribution {
        &self.all.set()[self.id]
    }

    /// Its files that get loaded.
    pub fn files(self) -> impl Iterator<Item = FileId> {
        self.all.set().files_of(self.id).filter(move |&file| self.all.graph.loader.is_loaded(file))
    }

    /// From a file's id in a set of its distribution alone.
    pub fn among(self, alone: FileId) -> FileId {
        self.all.set().first_file(self.id) + alone.index()
    }

    /// The reverse. `None` for another distribution's file.
    pub fn alone(self, among: FileId) -> Option<FileId> {
        (self.all.set().owner(among) == self.id).then(|| among - self.all.set().first_file(self.id).index())
    }

    /// The first of its own requirements whose package is here in a version that it does not admit.
    pub fn broken_requirement(self) -> Option<Requirement> {
        let others = self.all.requirements.present[self.id].iter().map(|&id| &self.all.set()[id]);
        others.into_iter().find_map(|other| {
            let version = other.package.wheel.version.as_ref()?;
            self.requirement_on(other).filter(|requirement| !requirement.admits(version))
        })
    }

    /// What it asks for of another distribution, itself.
    pub fn requirement_on(self, other: &Distribution) -> Option<Requirement> {
        let project = other.package.wheel.project()?;
        let own = dependencies(&self.distribution().package.wheel);
        Some(own.iter().find(|dependency| dependency.name() == project)?.requirement.clone())
    }
}
