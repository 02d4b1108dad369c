//! What a repair must know of the installed distributions: who put each where, and who relies on it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use pep508_rs::pep440_rs::Version;

use crate::engine::imports::{Imports, Verdict};
use crate::engine::neighbours::ResolvedEnv;
use crate::engine::provider::packages;
use crate::read::input::environment::Environment;
use crate::read::input::{MetadataFormat, Package};
use crate::read::model::DistributionId;
use crate::read::package_data;
use crate::read::requirements::{Requirement, Versions};
use crate::read::scan::abi::abis;
use crate::support::grouped;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site<'a> {
    Own,
    /// That of `pip install --user`.
    User,
    /// That of the Python from which a venv was made.
    Base,
    /// A folder on `PYTHONPATH`, as `pip install --target` fills.
    Target(&'a Path),
}

pub struct Inventory<'a> {
    pub all: &'a ResolvedEnv,
    pub environment: &'a Environment,
    /// The distributions whose imports all fail.
    failing: HashSet<DistributionId>,
    is_venv: bool,
    linkers: OnceCell<BTreeMap<DistributionId, BTreeSet<DistributionId>>>,
    requirements: OnceCell<BTreeMap<DistributionId, Vec<&'a Requirement>>>,
    by_top_package: OnceCell<HashMap<&'a str, DistributionId>>,
}

impl<'a> Inventory<'a> {
    pub fn new(all: &'a ResolvedEnv, environment: &'a Environment, imports: &Imports) -> Self {
        let mut failing = HashSet::from_iter(imports.all.iter().map(|import| import.distribution));
        failing.retain(|&id| imports.of_distribution(id).all(|import| import.verdict() == Verdict::Fails));
        let (linkers, requirements, by_top_package) = Default::default();
        let is_venv = environment.venv_setting("home").is_some();
        Self { all, environment, failing, is_venv, linkers, requirements, by_top_package }
    }

    pub fn package(&self, id: DistributionId) -> &'a Package {
        &self.all.set()[id].package
    }

    pub fn label(&self, id: DistributionId) -> String {
        self.package(id).label()
    }

    /// Empty for files that no distribution records.
    pub fn project(&self, id: DistributionId) -> String {
        self.package(id).metadata.project().unwrap_or_default()
    }

    pub fn version(&self, id: DistributionId) -> Option<Version> {
        self.package(id).metadata.version.as_ref()?.parse().ok()
    }

    /// The requirement that only the installed version meets. `None` for a name or version that is not valid.
    pub fn pin(&self, id: DistributionId) -> Option<String> {
        let pin = format!("{}=={}", self.project(id), self.version(id)?);
        Requirement::parse(&pin).filter(|parsed| parsed.name == self.project(id)).map(|_| pin)
    }

    pub fn admits(&self, requirement: &Requirement, id: DistributionId) -> bool {
        self.package(id).metadata.version.as_ref().is_some_and(|version| requirement.admits(version))
    }

    /// The distributions that pip and uv would list.
    pub fn python_packages(&self) -> impl Iterator<Item = DistributionId> {
        self.all.set().distributions().map(|(id, _)| id).filter(|&id| self.is_python_package(id))
    }

    pub fn is_python_package(&self, id: DistributionId) -> bool {
        matches!(self.package(id).metadata.format, Some(MetadataFormat::DistInfo | MetadataFormat::EggInfo))
    }

    pub fn is_pips(&self, id: DistributionId) -> bool {
        let package = self.package(id);
        package.installation.conda.is_none() && package.metadata.format == Some(MetadataFormat::DistInfo)
    }

    pub fn site(&self, id: DistributionId) -> Site<'a> {
        let Environment { prefix, sites, user_site, .. } = self.environment;
        let Some(folder) = self.package(id).location.parent() else { return Site::Own };
        if user_site.as_ref().is_some_and(|(site, _)| site == folder) {
            Site::User
        } else if !sites.iter().any(|site| site == folder) {
            Site::Target(folder)
        } else if self.is_venv && prefix.as_ref().is_some_and(|prefix| !folder.starts_with(prefix)) {
            Site::Base
        } else {
            Site::Own
        }
    }

    /// Whether others are built against the distribution, as against torch and NumPy.
    pub fn is_framework(&self, id: DistributionId) -> bool {
        let project = self.project(id);
        packages::frameworks().any(|(package, _)| package.name() == project)
            || abis().iter().any(|abi| abi.project == project)
    }

    /// Why no release from an index can take its place. The text follows "it".
    pub fn origin(&self, id: DistributionId) -> Option<&'static str> {
        let installation = &self.package(id).installation;
        match &installation.direct_url {
            _ if installation.conda.is_some() => Some("is conda's"),
            Some(source) if source.dir_info.editable => Some("is an editable install"),
            Some(_) => Some("came from a file or a URL"),
            None if !self.is_pips(id) => Some("was not installed from a wheel"),
            None if self.version(id).is_some_and(|version| version.is_local()) => Some("is a local build"),
            None => None,
        }
    }

    /// Such a distribution never moves as a side effect.
    pub fn is_protected(&self, id: DistributionId) -> bool {
        self.is_framework(id) || self.origin(id).is_some()
    }

    /// What keeps a project from running ahead of the framework whose release numbers it shares.
    pub fn companion_bound(&self, project: &str) -> Option<Requirement> {
        let companion = package_data::companion(project).filter(|companion| companion.numbered_alike)?;
        let version = self.version(self.all.project(&companion.of)?)?;
        Requirement::parse(&format!("{project}<={}", version.only_release()))
    }

    /// With the extras that others ask for.
    pub fn requirements(&self, id: DistributionId) -> &[&'a Requirement] {
        let pairs = || self.all.by_required().values().flatten().map(|(requirer, each)| (*requirer, each));
        self.requirements.get_or_init(|| grouped(pairs())).get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn requirers(&self, id: DistributionId) -> impl Iterator<Item = DistributionId> + use<'a> {
        let requirers = self.all.requirements_on(&self.project(id)).iter().map(|(requirer, _)| *requirer);
        requirers.filter(move |requirer| *requirer != id)
    }

    pub fn requirement_on(&self, requirer: DistributionId, required: DistributionId) -> Option<Requirement> {
        let project = self.project(required);
        let lines = self.requirements(requirer).iter().filter(|each| each.name == project);
        Requirement::joined(lines.map(|&each| each.clone()).collect()).map(Requirement::simplified)
    }

    /// A distribution and all that it pins, directly or in turn. These move together.
    pub fn with_pinned(&self, id: DistributionId) -> BTreeSet<DistributionId> {
        let (mut found, mut pending) = (BTreeSet::from([id]), vec![id]);
        while let Some(next) = pending.pop() {
            let pins = self.requirements(next).iter().filter(|each| each.pins_minor());
            let pinned = pins.filter_map(|each| self.all.project(&each.name));
            pending.extend(pinned.filter(|&other| !self.is_protected(other) && found.insert(other)));
        }
        found
    }

    /// The other distributions that link one of its libraries, and still import.
    pub fn linkers(&self, id: DistributionId) -> impl Iterator<Item = DistributionId> {
        let find = || {
            let (set, mut linkers) = (self.all.set(), BTreeMap::<_, BTreeSet<_>>::new());
            for (file, needs) in self.all.graph.needs.entries() {
                let user = set.owner(file);
                if self.failing.contains(&user) || self.all.is_system_file(file) {
                    continue;
                }
                let providers = needs.iter().filter_map(|need| Some(set.owner(need.resolution.bundled()?)));
                for provider in providers.filter(|provider| *provider != user) {
                    linkers.entry(provider).or_default().insert(user);
                }
            }
            linkers
        };
        self.linkers.get_or_init(find).get(&id).into_iter().flatten().copied()
    }

    /// The installed distribution that an absent project would write over, as opencv-python does over
    /// opencv-python-headless.
    pub fn stand_in(&self, project: &str) -> Option<DistributionId> {
        let other_build = package_data::other_builds(project).find_map(|name| self.all.project(name));
        other_build.or_else(|| self.with_top_package(project)).or_else(|| self.for_other_cuda(project))
    }

    fn with_top_package(&self, project: &str) -> Option<DistributionId> {
        let find = || {
            let entries = self.python_packages().flat_map(|id| {
                // An empty one may only mark a namespace that several distributions share.
                let with_code = self.package(id).entries.iter().filter(|entry| entry.size > 0);
                with_code.filter_map(move |entry| Some((entry.path.strip_suffix("/__init__.py")?, id)))
            });
            entries.collect()
        };
        self.by_top_package.get_or_init(find).get(project.replace('-', "_").as_str()).copied()
    }

    fn for_other_cuda(&self, project: &str) -> Option<DistributionId> {
        let (base, toolkit) = packages::split_toolkit(project);
        let (toolkit, known) = (toolkit?, packages::named(&base));
        let folders = |toolkit| known.map(|known| known.folders(toolkit, &Versions::full()));
        let twins = packages::toolkits().iter().filter(|&&other| folders(other) == folders(toolkit));
        let mut names = twins.map(|other| project.replace(&toolkit.to_string(), &other.to_string()));
        names.find_map(|name| self.all.project(&name))
    }
}
