//! The releases of torch that a distribution loads on, beside those that it asks for.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::graph::DependencyGraph;
use super::resolution::{Need, Resolution};
use super::transitive::Transitive;
use super::unresolved::Unresolved;
use crate::engine::provider::torch::{API, NAME, ReleaseSet, TorchFit};
use crate::engine::provider::{Answer, Provider};
use crate::read::model::{Claim, DistributionId, FileId, Variant, by_build};
use crate::read::requirements::Requirement;
use crate::read::scan::cuda::libraries::toolkits_of;
use crate::support::{LibraryName, stem_of};

/// The machine whose builds the index is made from.
const MACHINE: &str = "x86_64";

#[derive(Clone, Copy)]
pub struct TorchRange<'a> {
    graph: &'a DependencyGraph,
    id: DistributionId,
}

pub struct CudaNeed<'a> {
    pub file: FileId,
    pub need: &'a Need,
    pub releases: ReleaseSet,
}

impl DependencyGraph {
    /// The file's imports that are named as torch's and that no release has, where the set has no real torch.
    pub fn unreleased(&self, file: FileId) -> &[Unresolved] {
        let id = self.set().owner(file);
        let all = self.torch[id]
            .unreleased
            .get_or_init(|| TorchRange::of(self, id).map(TorchRange::unreleased).unwrap_or_default());
        all.get(&file).map_or(&[], Vec::as_slice)
    }
}

impl<'a> TorchRange<'a> {
    /// `None` where no file imports from libtorch.
    pub fn of(graph: &'a DependencyGraph, id: DistributionId) -> Option<Self> {
        (!graph.torch_imports(id).is_empty()).then_some(Self { graph, id })
    }

    /// For the distribution of a file whose imports a real `library` lacks. `None` unless the library is
    /// torch's, and the index tells of other releases that the distribution fits.
    pub fn beside(graph: &'a DependencyGraph, file: FileId, library: FileId) -> Option<Self> {
        let set = graph.set();
        let torch = &set.package_of(library).metadata;
        let range =
            Self::of(graph, set.owner(file)).filter(|_| torch.project().is_some_and(|name| name == NAME))?;
        (range.known_releases()? & ReleaseSet::with_version(torch.version.as_ref()?))
            .is_empty()
            .then_some(range)
    }

    /// Whether the files import only the C interface.
    pub fn is_stable(self) -> bool {
        let mut names = self.graph.torch_imports(self.id).values().flatten();
        *self.graph.torch[self.id].is_stable.get_or_init(|| !names.any(|name| name.starts_with("_Z")))
    }

    /// One for each set of markers that can hold.
    pub fn requirements(self) -> impl Iterator<Item = &'a Requirement> {
        self.graph.set()[self.id].requirements().iter().filter(|each| each.name == NAME)
    }

    /// Why the index says nothing of the distribution.
    pub fn unknown(self) -> Option<String> {
        let (set, files) = (self.graph.set(), || self.graph.torch_imports(self.id).keys().copied());
        let machine = files().map(|file| &set[file].elf.machine).find(|machine| *machine != MACHINE);
        let needs = BTreeSet::from_iter(files().flat_map(|file| &set[file].elf.needed));
        let library = needs.into_iter().find(|name| {
            API.has_library(stem_of(name))
                && ReleaseSet::all().iter().all(|release| release.has_library(name) == Answer::No)
        });
        let requirement = self
            .requirements()
            .find(|each| each.local().is_some() || ReleaseSet::admitted_by(each).is_empty());
        let reason = (machine.map(|machine| format!("the files are for {machine}")))
            .or(library.map(|name| format!("none of those has {name}")))
            .or(requirement.map(|each| format!("{} admits none of those", each.text())))?;
        let known = ReleaseSet::all();
        Some(format!("elfcheck knows the default x86-64 builds of torch {known}, and {reason}"))
    }

    pub fn fits(self) -> impl Iterator<Item = (FileId, TorchFit<'a>)> {
        self.graph.torch_imports(self.id).iter().map(|(&file, names)| (file, TorchFit::of(names)))
    }

    fn unreleased(self) -> BTreeMap<FileId, Vec<Unresolved>> {
        let is_real_torch =
            |need: &Need| need.resolution.bundled().is_some() && API.has_library(stem_of(&need.name));
        let is_left_to_index = |file: FileId| {
            !self.graph.needs[file].iter().any(is_real_torch)
                && !self.graph.brings(file, Transitive::UnknownBesidesFrameworks)
        };
        let of_file = |(&file, names): (&FileId, &Vec<String>)| {
            let mut names = is_left_to_index(file).then(|| TorchFit::of(names))?.in_no_release;
            let told = HashSet::from_iter(self.graph.unresolved(file).iter().map(|each| &*each.name));
            names.retain(|name| !told.contains(name));
            Some((file, names.into_iter().map(Unresolved::unreleased).collect()))
        };
        match self.unknown() {
            Some(_) => BTreeMap::new(),
            None => self.graph.torch_imports(self.id).iter().filter_map(of_file).collect(),
        }
    }

    /// The releases that have all the imports which any has.
    pub fn resolving(self) -> ReleaseSet {
        self.across_files(self.fits().map(|(file, fit)| (file, fit.releases())))
    }

    /// Of files whose paths differ only in their digits, Python loads one, so any one will do.
    fn across_files(self, files: impl Iterator<Item = (FileId, ReleaseSet)>) -> ReleaseSet {
        by_build(files.map(|(file, releases)| (&self.graph.set()[file], releases)))
            .map(|family| family.into_iter().fold(ReleaseSet::default(), |any, (_, releases)| any | releases))
            .fold(ReleaseSet::all(), |all, family| all & family)
    }

    fn for_its_pythons(self) -> ReleaseSet {
        let metadata = &self.graph.set()[self.id].package.metadata;
        let minors = metadata.tags.iter().flat_map(|tag| tag.minors());
        ReleaseSet::for_pythons(&minors.filter(|minor| metadata.allows_python(*minor)).collect())
    }

    /// The releases that an installer may choose. `None` without a requirement on torch itself.
    pub fn admitted(self) -> Option<ReleaseSet> {
        let admitted = self.requirements().map(ReleaseSet::admitted_by).reduce(|a, b| a | b)?;
        Some(admitted.preferring(self.for_its_pythons()))
    }

    /// For the stable ABI, the releases that it loads on. For the C++ interface, those of which it was built
    /// for one.
    pub fn built_for(self) -> ReleaseSet {
        match self.is_stable() {
            true => self.resolving(),
            false => self
                .resolving()
                .preferring(self.for_its_pythons())
                .preferring(self.admitted().unwrap_or_default()),
        }
    }

    /// `built_for`, where the index tells.
    pub fn known_releases(self) -> Option<ReleaseSet> {
        *self.graph.torch[self.id].known_releases.get_or_init(|| {
            let is_known =
                self.unknown().is_none() && self.fits().all(|(_, fit)| fit.in_no_release.is_empty());
            is_known.then(|| self.built_for())?.some()
        })
    }

    /// Follows "built for".
    pub fn built_for_words(self) -> Option<String> {
        let releases = self.known_releases()?;
        Some(match releases.len() {
            _ if self.is_stable() => format!("torch {}", releases.open_ended()),
            1 => format!("torch {releases}"),
            _ => format!("one of torch {releases}"),
        })
    }

    /// The requirement that its imports call for, or one for each release that a C++ extension may be built
    /// for. There, resolving is not enough, since inline code and layouts change too.
    pub fn fitting_requirements(self) -> Vec<String> {
        match self.known_releases() {
            Some(releases) if self.is_stable() => vec![self.narrowed(&releases.specifier())],
            Some(releases) => {
                releases.iter().map(|each| self.narrowed(&format!("=={}.*", each.minor()))).collect()
            }
            None => Vec::new(),
        }
    }

    /// Its requirement on torch, within a further specifier.
    pub fn narrowed(self, specifier: &str) -> String {
        self.requirements().next().map_or(format!("{NAME}{specifier}"), |own| own.narrowed(specifier))
    }

    /// Each library of a CUDA toolkit that the files need from outside, with the releases whose CUDA has it.
    fn toolkit_needs(self) -> impl Iterator<Item = CudaNeed<'a>> {
        let set = self.graph.set();
        self.graph.needs_of(set.files_of(self.id)).filter_map(move |(file, need)| {
            let is_own = need.resolution.bundled().is_some_and(|library| set.owner(library) == self.id);
            let toolkits = Some(toolkits_of(&need.name)).filter(|all| !all.is_empty() && !is_own)?;
            let releases =
                ReleaseSet::all_that(|each| each.cuda_major().is_some_and(|major| toolkits.contains(&major)));
            Some(CudaNeed { file, need, releases })
        })
    }

    /// Those that only torch would install. A version such as `1.0+cu128` tells users which build of torch to
    /// take, and then there are none.
    pub fn cuda_from_torch(self) -> impl Iterator<Item = CudaNeed<'a>> {
        let labels = Variant::of(&self.graph.set()[self.id].package.metadata).labels;
        let names_build =
            labels.iter().any(|label| !label.is_in_project && matches!(label.claim, Claim::Toolkit { .. }));
        self.toolkit_needs().filter(move |CudaNeed { need, .. }| {
            let suppliers = self.graph.dependencies[self.id].suppliers(&LibraryName::parse(&need.name));
            !names_build
                && matches!(need.resolution, Resolution::Dependency(_))
                && suppliers.iter().all(|each| each.provides(&API))
        })
    }

    /// The releases whose default build brings the CUDA that the files take from torch.
    pub fn with_its_cuda(self) -> ReleaseSet {
        self.meeting(self.cuda_from_torch())
    }

    /// The releases whose default build has the CUDA that the files link, whoever installs that now.
    pub fn with_linked_cuda(self) -> ReleaseSet {
        self.meeting(self.toolkit_needs())
    }

    fn meeting(self, needs: impl Iterator<Item = CudaNeed<'a>>) -> ReleaseSet {
        let mut by_file = BTreeMap::new();
        for CudaNeed { file, releases, .. } in needs {
            by_file.entry(file).and_modify(|all| *all = *all & releases).or_insert(releases);
        }
        self.across_files(by_file.into_iter())
    }
}
