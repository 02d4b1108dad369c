//! The verdict on each import of a set.

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use strum::{IntoStaticStr, VariantNames};

use super::causes::Cause;
use super::dlopen::Occasion;
use super::fault::{Failure, Fault};
use super::process::{Process, Setting, lost_library};
use super::roles::{Role, roles};
use super::run::Run;
use crate::elf::Kind;
use crate::input;
use crate::load_plan::{DEEPEST, Interpreter, LoadPlan, ModuleId, Root, plan};
use crate::model::module::{imports_suffix, split_name};
use crate::model::{DistributionId, FileId, PerDistribution};
use crate::neighbours::{InstalledDist, ResolvedEnv};
use crate::provider::{Answer, Nvidia, Provider};
use crate::support::{Choice, Skip, Unchecked, may_be_library};

#[derive(Clone, Copy, PartialEq, Serialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Works,
    /// The import works, and some part of the package cannot load.
    Limited,
    Fails,
}

impl Choice for Verdict {}

pub struct Import {
    pub module: String,
    pub distribution: DistributionId,
    /// What the load plan says.
    pub predicted: Verdict,
    /// Why the import fails, or why parts of it cannot load.
    pub causes: Vec<Cause>,
    /// The paths of the parts that cannot load.
    pub parts: Vec<String>,
    /// How many files the import tries in vain. The causes are those of the first.
    pub alternatives: usize,
    /// Another distribution's import, which this one runs and fails with.
    pub fails_with: Option<String>,
    /// Under `--probe`, the real import, with how it failed.
    pub real: Option<Result<(), String>>,
}

pub struct Imports {
    /// In the order of their names.
    pub all: Vec<Import>,
    by_distribution: PerDistribution<Vec<usize>>,
    roles: HashMap<FileId, Role>,
}

impl Import {
    /// The real import has the last word.
    pub fn verdict(&self) -> Verdict {
        match (&self.real, self.predicted) {
            (Some(Err(_)), _) => Verdict::Fails,
            (Some(Ok(())), Verdict::Fails) => Verdict::Works,
            (_, predicted) => predicted,
        }
    }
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
        let (mut judged, roles) = plan(set, interpreter, |plan| {
            let roots = plan.add(native);
            let mut judge = Judge { environment, setting: &setting, unchecked };
            let mut judged = judge.all(plan, &roots);
            let suspects = suspects(environment, &judged, pure);
            let further = plan.add(suspects);
            judged.extend(
                judge
                    .all(plan, &further)
                    .into_iter()
                    .filter(|(import, _)| import.predicted == Verdict::Fails),
            );
            plan.note_unread(unchecked);
            let failing = judged.iter().filter(|(import, _)| import.predicted == Verdict::Fails);
            let failing: HashMap<_, _> =
                failing.map(|(import, _)| (import.module.clone(), import.distribution)).collect();
            for (import, modules) in &mut judged {
                let mut names = modules.iter().map(|&id| &*plan.module(id).name);
                import.fails_with = names
                    .find(|name| failing.contains_key(*name))
                    .filter(|name| **name != import.module)
                    .map(Into::into);
            }
            (judged, roles(plan, &roots, &environment.graph))
        });
        judged.sort_by(|a, b| a.0.module.cmp(&b.0.module));
        judged.dedup_by(|a, b| a.0.module == b.0.module);
        let all = Vec::from_iter(judged.into_iter().map(|(import, _)| import));
        let mut by_distribution = set.per_distribution(|_, _| Vec::new());
        all.iter().enumerate().for_each(|(index, import)| by_distribution[import.distribution].push(index));
        Self { all, by_distribution, roles }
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
    judged: &[(Import, Vec<ModuleId>)],
    mut pure: Vec<DistributionId>,
) -> Vec<DistributionId> {
    let set = environment.set();
    pure.retain(|&id| set[id].package.kind != input::Kind::Folder);
    let mut pending = Vec::from_iter(
        judged
            .iter()
            .filter(|(import, _)| import.predicted == Verdict::Fails)
            .map(|(import, _)| import.distribution),
    );
    if environment.machine.is_some() {
        // Parses all requirements at once, on all cores.
        environment.requirements_on("");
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

struct Judge<'a> {
    environment: &'a ResolvedEnv,
    setting: &'a Setting<'a>,
    unchecked: &'a mut Unchecked,
}

impl Judge<'_> {
    /// Each import comes with the modules that its failure ended.
    fn all(&mut self, plan: &LoadPlan, roots: &[Root]) -> Vec<(Import, Vec<ModuleId>)> {
        let mut by_distribution = HashMap::<_, Vec<_>>::default();
        roots.iter().for_each(|root| by_distribution.entry(root.distribution).or_default().push(root));
        roots.iter().map(|root| self.one(plan, root, &by_distribution[&root.distribution])).collect()
    }

    fn one(&mut self, plan: &LoadPlan, root: &Root, siblings: &[&Root]) -> (Import, Vec<ModuleId>) {
        let (set, none) = (self.environment.set(), HashSet::default());
        let mut run = Run::new(plan, Process::new(self.setting, &none));
        let raised = run.import(root.module).err().filter(|raised| !raised.failures.is_empty());
        let module = plan.module(root.module);
        if run.is_past_limit {
            let reason = format!(
                "`import {}` was followed only up to the limits of {DEEPEST} levels and two million steps",
                module.name
            );
            self.unchecked.skip(&set[root.distribution].package.name, None, Skip::UnreadPython, reason);
        }
        // A bare extension module leaves it to its user to import its dependencies first.
        let is_root = |file: FileId| split_name(&set[file].installed).is_some_and(|(at, _)| at == root.place);
        let is_bare = |fault: &Fault| matches!(fault, Fault::Order { file, .. } if is_root(*file));
        let raised = raised.filter(|raised| !raised.failures[0].faults.iter().all(is_bare));
        let mut import = Import {
            module: module.name.to_string(),
            distribution: root.distribution,
            predicted: Verdict::Fails,
            causes: Vec::new(),
            parts: Vec::new(),
            alternatives: 0,
            fails_with: None,
            real: None,
        };
        if let Some(raised) = raised {
            import.alternatives = raised.failures.len();
            let faults = self.with_later_faults(plan, root, raised.failures[0].faults.clone());
            import.causes =
                Cause::all(self.environment, plan.interpreter(), &faults, import.alternatives > 1);
            return (import, raised.modules);
        }
        let failures = self.failing_parts(plan, root, siblings, run);
        import.predicted = if failures.is_empty() { Verdict::Works } else { Verdict::Limited };
        import.parts = failures.iter().filter_map(|failure| Some(failure.part(set)?.1.into())).collect();
        import.causes = Cause::all(
            self.environment,
            plan.interpreter(),
            &Vec::from_iter(failures.into_iter().flat_map(|failure| failure.faults)),
            false,
        );
        (import, Vec::new())
    }

    /// Adds the faults that the import would meet once the earlier ones were repaired.
    fn with_later_faults(&self, plan: &LoadPlan, root: &Root, mut faults: Vec<Fault>) -> Vec<Fault> {
        const MOST_ROUNDS: usize = 8;
        for _ in 0..MOST_ROUNDS {
            let repaired = HashSet::from_iter(faults.iter().cloned());
            let raised = Run::new(plan, Process::new(self.setting, &repaired)).import(root.module).err();
            let Some(next) = raised.and_then(|raised| raised.failures.into_iter().next()) else { break };
            faults.extend(next.faults);
        }
        faults
    }

    /// The distribution's files that the import went on without, and those that would fail on demand.
    fn failing_parts(&self, plan: &LoadPlan, root: &Root, siblings: &[&Root], mut run: Run) -> Vec<Failure> {
        let (all, set) = (self.environment, self.environment.set());
        let installed = |id| InstalledDist { all, id };
        let is_under = |installed: &str, root: &Root| {
            installed.strip_prefix(&root.place).is_some_and(|rest| rest.starts_with(['/', '.']))
        };
        let is_ours = |installed: &str| {
            siblings.iter().find(|each| is_under(installed, each)).unwrap_or(&siblings[0]).module
                == root.module
        };
        let is_for_this_python = |file: FileId| {
            let tag = split_name(&set[file].installed).map_or("", |(_, tag)| tag);
            plan.interpreter().python.is_none_or(|python| imports_suffix(&python.tag(), tag))
        };
        let mut failures = std::mem::take(&mut run.survived);
        failures.retain(|failure| failure.file.is_none_or(|file| !run.process.loaded.contains(&file)));
        for file in set.files_of(root.distribution) {
            if all.graph.loader.is_root(file)
                && set[file].elf.kind == Kind::SharedLibrary
                && is_ours(&set[file].installed)
                && is_for_this_python(file)
            {
                failures.extend(run.process.dlopen(file, false, Occasion::OnDemand).err());
            }
        }
        failures.append(&mut run.process.doubts);
        for lost in set[root.distribution].lost_libraries().filter(|lost| is_ours(&lost.installed)) {
            failures.push(Failure::of(Fault::Broken(lost_library(root.distribution, lost))));
        }
        let is_unused =
            |file: FileId| run.replaced.contains(&file) || installed(set.owner(file)).is_unused(file);
        let is_drivers = |fault: &Fault| match fault {
            Fault::Library { name, .. } => Nvidia.has_library(name) == Answer::Yes,
            _ => false,
        };
        let mut seen = HashSet::default();
        failures.retain_mut(|failure| {
            failure.faults.retain(|fault| !fault.file().is_some_and(is_unused) && !is_drivers(fault));
            let is_own = failure
                .part(set)
                .is_some_and(|(owner, path)| owner == root.distribution && seen.insert(path.to_string()));
            is_own && !failure.faults.is_empty() && !failure.file.is_some_and(is_unused)
        });
        failures
    }
}
