//! The verdict on each import of a set.

use foldhash::{HashMap, HashSet};

use super::checker::ImportChecker;
use super::import::{Import, Verdict};
use super::interposition::{Capture, Loaded, captures};
use super::process::Setting;
use super::roles::{Role, roles};
use crate::input;
use crate::load_plan::{Interpreter, ModuleId, plan};
use crate::model::{DistributionId, FileId, PerDistribution};
use crate::neighbours::ResolvedEnv;
use crate::support::{Unchecked, may_be_library};

pub struct Imports {
    /// In the order of their names.
    pub all: Vec<Import>,
    by_distribution: PerDistribution<Vec<usize>>,
    roles: HashMap<FileId, Role>,
    pub loaded: Vec<Loaded>,
    pub captures: Vec<Capture>,
}

impl Imports {
    /// Judges the distributions with native code, and then the others that may fail with one.
    pub fn of(
        environment: &ResolvedEnv,
        interpreter: &Interpreter,
        has_driver: bool,
        unchecked: &mut Unchecked,
    ) -> Self {
        let (set, setting) =
            (environment.set(), Setting::new(&environment.graph, Some(environment), has_driver));
        let is_native = |id: DistributionId| {
            let lost = set[id].package.mismatches.iter().map(|each| &each.path);
            !set[id].files.is_empty()
                || lost
                    .chain(&set[id].unreadable)
                    .chain(set[id].non_elf.keys())
                    .any(|path| may_be_library(path))
        };
        let packages = set.distributions().map(|(id, _)| id).filter(|&id| Some(id) != environment.machine);
        let (native, pure): (Vec<_>, Vec<_>) = packages.partition(|&id| is_native(id));
        environment.read_abi_marks();
        let mut loaded = Vec::new();
        let (mut checked, roles) = plan(set, interpreter, |plan| {
            let roots = plan.add(native.iter().copied());
            let mut checker = ImportChecker::new(environment, &setting, unchecked, &mut loaded);
            let mut checked = checker.all(plan, &roots);
            let suspects = suspects(environment, &checked, pure);
            let further = plan.add(suspects);
            checked.extend(
                checker
                    .all(plan, &further)
                    .into_iter()
                    .filter(|(import, _)| import.predicted == Verdict::Fails),
            );
            checked.extend(
                native
                    .iter()
                    .filter_map(|&id| checker.plug_in(interpreter, id, &roots))
                    .map(|import| (import, Vec::new())),
            );
            plan.note_unread(unchecked);
            let failing = checked.iter().filter(|(import, _)| import.predicted == Verdict::Fails);
            let failing: HashMap<_, _> =
                failing.map(|(import, _)| (import.module.clone(), import.distribution)).collect();
            for (import, modules) in &mut checked {
                let mut names = modules.iter().map(|&id| &*plan.module(id).name);
                import.fails_with = names
                    .find(|name| failing.contains_key(*name))
                    .filter(|name| **name != import.module)
                    .map(Into::into);
            }
            let roles = roles(plan, &roots, &environment.graph);
            // A fuzzer comes here many times in one process.
            if !cfg!(fuzzing) {
                plan.abandon();
            }
            (checked, roles)
        });
        checked.sort_by(|a, b| a.0.module.cmp(&b.0.module));
        checked.dedup_by(|a, b| a.0.module == b.0.module);
        let all = Vec::from_iter(checked.into_iter().map(|(import, _)| import));
        let mut by_distribution = set.per_distribution(|_, _| Vec::new());
        all.iter().enumerate().for_each(|(index, import)| by_distribution[import.distribution].push(index));
        Self { all, by_distribution, roles, captures: captures(set, Some(environment), &loaded), loaded }
    }

    pub fn of_distribution(&self, id: DistributionId) -> impl Iterator<Item = &Import> {
        self.by_distribution[id].iter().map(|&index| &self.all[index])
    }

    /// `None` for a file of a distribution that has nothing to import.
    pub fn role(&self, file: FileId) -> Option<Role> {
        self.roles.get(&file).copied()
    }
}

/// The distributions without native code that have lost a file or a dependency, or that depend on one that
/// has or that fails.
fn suspects(
    environment: &ResolvedEnv,
    checked: &[(Import, Vec<ModuleId>)],
    mut pure: Vec<DistributionId>,
) -> Vec<DistributionId> {
    let set = environment.set();
    pure.retain(|&id| set[id].package.kind != input::Kind::Folder);
    let mut pending = Vec::from_iter(
        checked
            .iter()
            .filter(|(import, _)| import.predicted == Verdict::Fails)
            .map(|(import, _)| import.distribution),
    );
    if environment.machine.is_some() {
        // Parses all requirements at once, on all cores.
        environment.by_required();
        let has_lost = |id: &&DistributionId| {
            !set[**id].package.mismatches.is_empty() || environment.uninstalled(**id).next().is_some()
        };
        pending.extend(pure.iter().filter(has_lost));
    }
    let mut seen = HashSet::from_iter(pending.iter().copied());
    while let Some(id) = pending.pop() {
        let dependents = set[id]
            .package
            .metadata
            .project()
            .map_or(&[][..], |project| environment.requirements_on(&project));
        pending.extend(
            dependents.iter().map(|(dependent, _)| *dependent).filter(|dependent| seen.insert(*dependent)),
        );
    }
    pure.retain(|id| seen.contains(id));
    pure
}
