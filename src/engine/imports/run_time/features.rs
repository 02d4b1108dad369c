//! Looks for each library that a package opens, and for what that library needs and opens in turn.

use foldhash::HashSet;
use itertools::Itertools;

use super::explain::Sought;
use super::search::{PackageSearch, Whereabouts};
use crate::engine::imports::fault::{Fault, FaultKind, Importance};
use crate::engine::imports::load_error::is_drivers;
use crate::engine::imports::process::Process;
use crate::engine::load_plan::Interpreter;
use crate::engine::neighbours::ResolvedEnv;
use crate::engine::provider::is_python_symbol;
use crate::engine::resolve::Resolution;
use crate::engine::resolve::opened::{self, FeatureOpens, Opened};
use crate::read::elf::Priority;
use crate::read::model::{DistributionId, FileId, Stops};
use crate::read::package_data::{Described, Feature};
use crate::read::scan::cuda::libraries::is_nvidias;
use crate::support::{LibraryName, file_name};

/// What a distribution goes without, in a process that has imported it.
pub fn lost_features(
    all: &ResolvedEnv,
    interpreter: &Interpreter,
    process: &Process,
    owner: DistributionId,
) -> Vec<Fault> {
    let (set, described) = (all.set(), all.set()[owner].described());
    let search = PackageSearch { all, interpreter, process, owner, entry: described.map(|each| each.entry) };
    let mut walk = FeatureWalk { search, found: Vec::new(), fronts: Vec::new() };
    for (feature, opens) in described.into_iter().flat_map(|each| opened::features(set, owner, each.entry)) {
        walk.feature(feature, &opens);
    }
    for file in set.files_of(owner).filter(|file| process.loaded.contains(file)) {
        walk.fronts.push(file);
        walk.fronts.extend(all.graph.libraries(file));
        walk.notes(file);
        // Data says more than strings do, and NVIDIA's libraries name much that they do without.
        if described.is_none() && !is_nvidias(&set[file].path) {
            opened::named(set, file).iter().for_each(|opened| walk.string(file, opened));
        }
    }
    for front in
        std::mem::take(&mut walk.fronts).into_iter().unique().filter(|&file| !all.is_system_file(file))
    {
        walk.parts(front);
    }
    let is_outside_data = described.is_some_and(|Described { is_outside_data, .. }| is_outside_data);
    walk.found.into_iter().map(|each| Fault { is_outside_data, ..each }).collect()
}

struct FeatureWalk<'a> {
    search: PackageSearch<'a>,
    found: Vec<Fault>,
    /// The libraries that the package uses, of which some may open parts.
    fronts: Vec<FileId>,
}

impl FeatureWalk<'_> {
    fn report(&mut self, faults: Vec<Fault>, importance: Importance, feature: Option<&str>) {
        for mut each in faults {
            if importance == Importance::Optional && !each.is_damage() {
                each.remedies.clear();
            }
            each.features.extend(feature.map(Into::into));
            let is_optional = importance == Importance::Optional && !each.is_damage();
            self.found.push(Fault {
                stops: Stops::Feature,
                importance: Some(importance),
                is_optional,
                ..each
            });
        }
    }

    /// `seen` has the files whose needs were looked for already.
    fn open(&mut self, opened: &Opened, seen: &mut HashSet<FileId>) -> Vec<Fault> {
        // Where the driver is missing, so is the GPU.
        if opened.names.iter().any(|name| is_drivers(name)) {
            return Vec::new();
        }
        let (place, name) = self.search.find(opened);
        let gone = self
            .search
            .gone(&name)
            .filter(|_| !matches!(place, Whereabouts::Package(_) | Whereabouts::Elsewhere));
        let own = gone.or_else(|| {
            self.search.explain(&Sought { name: &name, caller: opened.caller, front: None }, place)
        });
        let mut faults = Vec::from_iter(own);
        if let Whereabouts::Package(library) = place {
            self.fronts.push(library);
            if !self.search.process.loaded.contains(&library) {
                faults.extend(self.needs(library, seen));
            }
        }
        faults
    }

    fn needs(&mut self, file: FileId, seen: &mut HashSet<FileId>) -> Vec<Fault> {
        const MOST_FILES: usize = 256;
        let is_new = seen.len() < MOST_FILES && seen.insert(file);
        let needs = self.search.all.graph.needs[file].iter().filter(|_| is_new);
        let outside =
            needs.filter(|need| !matches!(need.resolution, Resolution::System | Resolution::External));
        outside
            .flat_map(|need| self.open(&Opened { names: vec![need.name.clone()], caller: Some(file) }, seen))
            .collect()
    }

    fn feature(&mut self, feature: &Feature, opens: &FeatureOpens) {
        let (set, mut seen) = (self.search.all.set(), HashSet::default());
        let mut faults =
            Vec::from_iter(opens.libraries.iter().flat_map(|opened| self.open(opened, &mut seen)));
        // Of several builds, the last is for the newest libraries.
        let builds = opens.files.iter().rev().map(|&file| self.needs(file, &mut HashSet::default()));
        let builds = Vec::from_iter(builds);
        if builds.iter().all(|build| !build.is_empty()) {
            faults.extend(builds.into_iter().next().unwrap_or_default());
        }
        let lost = set[self.search.owner].lost_libraries().filter(|_| opens.files.is_empty());
        let lost = lost.filter(|each| feature.needs_of.as_ref().is_some_and(|glob| glob.matches(&each.path)));
        faults.extend(lost.filter_map(|each| self.search.gone(file_name(&each.path))));
        // Where the user must load the libraries first, the main feature says so.
        faults.retain(|each| !(feature.optional && each.preloader.is_some()));
        for each in &mut faults {
            each.falls_back_to_cpu = feature.falls_back_to_cpu;
            each.parts.extend(opens.files.iter().map(|&file| set[file].path.clone()));
        }
        self.report(
            faults,
            if feature.optional { Importance::Optional } else { Importance::Gpu },
            Some(&feature.name),
        );
    }

    fn notes(&mut self, file: FileId) {
        for (opened, feature, priority) in opened::noted(self.search.all.set(), file) {
            let importance = match priority {
                Priority::Required => Importance::Required,
                Priority::Recommended => Importance::Optional,
                Priority::Suggested => continue,
            };
            let faults = self.open(&opened, &mut HashSet::default());
            self.report(faults, importance, feature);
        }
    }

    /// A string does not show when the file opens the library, or whether something else helps it to.
    fn string(&mut self, file: FileId, opened: &Opened) {
        let PackageSearch { all, process, owner, .. } = self.search;
        let may_get_help = || {
            process.unknown_loaders.contains(&owner)
                || all.set()[file].elf.symbols.imports().any(|symbol| is_python_symbol(symbol.name))
        };
        let mut faults = self.open(opened, &mut HashSet::default());
        faults.retain(|each| match each.kind {
            FaultKind::Library => each.names.iter().all(|name| is_nvidias(name)),
            FaultKind::Unreachable => {
                !may_get_help()
                    && each
                        .holder
                        .is_some_and(|holder| all.depends_on(owner, holder) || is_nvidias(&each.names[0]))
            }
            _ => true,
        });
        let is_exact = matches!(&opened.names[..], [only] if !only.ends_with(".so"));
        self.report(faults, if is_exact { Importance::Unknown } else { Importance::Optional }, None);
    }

    /// A part must be of its front library's own release, so no other copy makes up for one that is gone.
    fn parts(&mut self, file: FileId) {
        let set = self.search.all.set();
        let Some((front, parts)) = opened::parts(set, file) else { return };
        let name = LibraryName::parse(set[file].own_name());
        let name = format!("{}.so.{}", name.stem, name.major().unwrap_or_default());
        let is_shipped = opened::ships_any(set, file, &parts);
        let faults = parts.iter().filter_map(|part| {
            let gone = self.search.gone(part).filter(|gone| gone.owner == set.owner(file));
            if gone.is_some() || is_shipped {
                return gone;
            }
            let (place, _) = self.search.find(&Opened { names: vec![part.clone()], caller: Some(file) });
            self.search.explain(&Sought { name: part, caller: Some(file), front: Some(&name) }, place)
        });
        self.report(faults.collect(), Importance::Gpu, Some(&front.feature));
    }
}
