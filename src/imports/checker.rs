//! Runs one import, and then tries what its package would load later.

use std::rc::Rc;

use foldhash::HashSet;

use super::causes::Cause;
use super::dlopen::Occasion;
use super::fault::{Failure, Fault};
use super::import::{Import, Verdict};
use super::interposition::{Loaded, openmp_runtimes};
use super::process::{Process, Setting, lost_library};
use super::run::Run;
use super::run_time::shortfalls;
use crate::elf::Kind;
use crate::load_plan::{DEEPEST, Interpreter, LoadPlan, ModuleId, Root};
use crate::model::module::{imports_suffix, split_name};
use crate::model::{DistributionId, FileId};
use crate::neighbours::{InstalledDist, ResolvedEnv};
use crate::provider::{Answer, Nvidia, Provider};
use crate::support::{Skip, Unchecked, grouped};

pub struct ImportChecker<'a> {
    environment: &'a ResolvedEnv,
    setting: &'a Setting<'a>,
    unchecked: &'a mut Unchecked,
    openmp_runtimes: Vec<FileId>,
    loaded: &'a mut Vec<Loaded>,
    /// The files whose failure a shortfall tells of.
    explained: HashSet<FileId>,
}

impl<'a> ImportChecker<'a> {
    pub fn new(
        environment: &'a ResolvedEnv,
        setting: &'a Setting<'a>,
        unchecked: &'a mut Unchecked,
        loaded: &'a mut Vec<Loaded>,
    ) -> Self {
        let openmp_runtimes = openmp_runtimes(environment.set());
        Self { environment, setting, unchecked, openmp_runtimes, loaded, explained: HashSet::default() }
    }

    /// Each import comes with the modules that its failure ended.
    pub fn all(&mut self, plan: &LoadPlan, roots: &[Root]) -> Vec<(Import, Vec<ModuleId>)> {
        let by_distribution = grouped(roots.iter().map(|root| (root.distribution, root)));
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
        let mut import = Import::new(&module.name, root.distribution, Verdict::Fails);
        if let Some(raised) = raised {
            import.alternatives = raised.failures.len();
            let faults = self.with_later_faults(plan, root, raised.failures[0].faults.clone());
            import.causes =
                Cause::all(self.environment, plan.interpreter(), &faults, import.alternatives > 1);
            return (import, raised.modules);
        }
        self.loaded.push(Loaded::of(&run.process, &module.name, root.distribution, &self.openmp_runtimes));
        let main = self.main_module(root.distribution);
        let is_main = siblings
            .iter()
            .find(|each| Some(&*plan.module(each.module).name) == main)
            .or(siblings.first().filter(|_| main.is_none()));
        let mut mismatches = Vec::new();
        if is_main.is_some_and(|main| main.module == root.module) {
            import.shortfalls =
                shortfalls(self.environment, plan.interpreter(), &run.process, root.distribution);
            self.explained.extend(import.shortfalls.iter().flat_map(|each| &each.files));
            mismatches = self.mismatches(root.distribution);
        }
        let failures = self.failing_parts(plan, root, siblings, run);
        let is_whole = failures.is_empty() && import.shortfalls.is_empty() && mismatches.is_empty();
        import.predicted = if is_whole { Verdict::Works } else { Verdict::Limited };
        import.parts = failures.iter().filter_map(|failure| Some(failure.part(set)?.1.into())).collect();
        import.causes = Cause::all(
            self.environment,
            plan.interpreter(),
            &Vec::from_iter(failures.into_iter().flat_map(|failure| failure.faults).chain(mismatches)),
            false,
        );
        (import, Vec::new())
    }

    /// The module that a distribution's data says its users import.
    fn main_module(&self, id: DistributionId) -> Option<&'a str> {
        self.environment.set()[id].described()?.entry.module.as_deref()
    }

    /// The verdict on another distribution's module, where this one is its plug-in and falls short.
    pub fn plug_in(&self, interpreter: &Interpreter, id: DistributionId, roots: &[Root]) -> Option<Import> {
        let module = self.main_module(id)?;
        if roots.iter().any(|root| root.distribution == id && root.place.ends_with(&format!("/{module}"))) {
            return None;
        }
        let none = HashSet::default();
        let shortfalls = shortfalls(self.environment, interpreter, &Process::new(self.setting, &none), id);
        (!shortfalls.is_empty()).then(|| Import { shortfalls, ..Import::new(module, id, Verdict::Limited) })
    }

    /// The versions of other packages that a distribution does not work with, though it imports.
    fn mismatches(&self, id: DistributionId) -> Vec<Fault> {
        let installed = InstalledDist { all: self.environment, id };
        let cuda =
            installed.cuda_mismatch().and(installed.files().next()).map(|file| Fault::OtherCuda { file });
        cuda.into_iter()
            .chain(installed.abi_mismatch().map(|(old, _)| Fault::OldAbi { file: old.files[0] }))
            .collect()
    }

    /// Adds the faults that the import would meet once the earlier ones were repaired.
    fn with_later_faults(&self, plan: &LoadPlan, root: &Root, mut faults: Vec<Fault>) -> Vec<Fault> {
        const MOST_ROUNDS: usize = 8;
        for _ in 0..MOST_ROUNDS {
            let repaired = HashSet::from_iter(faults.iter().cloned());
            let raised = Run::new(plan, Process::new(self.setting, &repaired)).import(root.module).err();
            let Some(next) = raised.and_then(|raised| raised.failures.into_iter().next()) else { break };
            faults.extend(next.faults.iter().cloned());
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
        let mut failures = Vec::from_iter(run.survived.drain(..).map(Rc::unwrap_or_clone));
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
        failures.extend(run.process.doubts.drain(..).map(Rc::unwrap_or_clone));
        for lost in set[root.distribution].lost_libraries().filter(|lost| is_ours(&lost.installed)) {
            failures.push(Failure::of(Fault::Broken(lost_library(root.distribution, lost))));
        }
        let is_unused = |file: FileId| {
            run.replaced.contains(&file)
                || self.explained.contains(&file)
                || installed(set.owner(file)).is_unused(file)
        };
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
