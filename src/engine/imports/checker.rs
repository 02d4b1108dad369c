//! Runs one import, and then tries what its package would load later.

use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;

use super::dlopen::Occasion;
use super::evidence::Evidence;
use super::explain::Explainer;
use super::fault::{Fault, FaultKind};
use super::import::{Import, Verdict};
use super::interposition::{Loaded, openmp_runtimes};
use super::load_error::{Failure, LoadError};
use super::process::{Process, ProcessContext, lost_library};
use super::run::Run;
use super::run_time::lost_features;
use super::selection::Selection;
use crate::engine::load_plan::{DEEPEST, Interpreter, LoadPlan, ModuleId, Root};
use crate::engine::neighbours::{InstalledDist, ResolvedEnv};
use crate::engine::provider::{Answer, Nvidia, Provider};
use crate::read::elf::Kind;
use crate::read::model::module::{imports_suffix, split_name};
use crate::read::model::{DistributionId, FileId, Stops};
use crate::support::{Skip, Unchecked, grouped};

/// An import whose faults are not yet joined with those of the others.
pub struct Judged {
    pub import: Import,
    pub faults: Vec<Fault>,
    /// The modules that its failure ended.
    pub modules: Vec<ModuleId>,
}

pub struct ImportChecker<'a> {
    all: &'a ResolvedEnv,
    context: &'a ProcessContext<'a>,
    interpreter: &'a Interpreter<'a>,
    selection: Selection<'a>,
    openmp_runtimes: Vec<FileId>,
    /// The paths of the files whose failure a lost feature tells of.
    explained: HashSet<String>,
    pub loaded: Vec<Loaded>,
    pub evidence: Evidence,
    /// The errors by which some import fails.
    pub fatal: HashSet<LoadError>,
    pub unchecked: Unchecked,
}

impl<'a> ImportChecker<'a> {
    pub fn new(
        context: &'a ProcessContext<'a>,
        interpreter: &'a Interpreter<'a>,
        selection: Selection<'a>,
    ) -> Self {
        let (all, (explained, loaded, evidence, fatal, unchecked)) =
            (context.environment, Default::default());
        let openmp_runtimes = openmp_runtimes(all.set());
        Self {
            all,
            context,
            interpreter,
            selection,
            openmp_runtimes,
            explained,
            loaded,
            evidence,
            fatal,
            unchecked,
        }
    }

    pub fn judge_all(&mut self, plan: &LoadPlan, roots: &[Root]) -> Vec<Judged> {
        let by_distribution = grouped(roots.iter().map(|root| (root.distribution, root)));
        roots.iter().map(|root| self.judge(plan, root, &by_distribution[&root.distribution])).collect()
    }

    /// `peers` are all imports of the distribution.
    fn judge(&mut self, plan: &LoadPlan, root: &Root, peers: &[&Root]) -> Judged {
        let (set, none, name) = (self.all.set(), HashSet::default(), &plan.module(root.module).name);
        let mut run = Run::new(plan, Process::new(self.context, &none));
        let raised = run.import(root.module).err().filter(|raised| !raised.failures.is_empty());
        if run.is_past_limit {
            let reason = format!(
                "`import {name}` was followed only up to the limits of {DEEPEST} levels and two million steps"
            );
            self.unchecked.skip(&set[root.distribution].package.name, None, Skip::UnreadPython, reason);
        }
        let raised = raised.filter(|raised| {
            !raised.failures[0].errors.iter().all(|error| self.is_left_to_user(root, error))
        });
        // What is loaded before a failure stays loaded, but `doctor` tells only of the failure.
        if raised.is_none() || !self.selection.is_all() {
            self.loaded.push(Loaded::of(&run.process, name, root.distribution, &self.openmp_runtimes));
        }
        let Some(raised) = raised else {
            let faults = self.shortcomings(plan, root, peers, run);
            let verdict = if faults.is_empty() { Verdict::Works } else { Verdict::Limited };
            return judged(name, root.distribution, verdict, faults);
        };
        self.evidence.absorb(run.process.evidence);
        let errors = self.with_later_errors(plan, root, raised.failures[0].errors.clone());
        let faults = self.fatal_faults(&errors, raised.failures.len());
        self.fatal.extend(errors);
        Judged { modules: raised.modules, ..judged(name, root.distribution, Verdict::Fails, faults) }
    }

    /// A bare extension module leaves it to its user to import its dependencies first.
    fn is_left_to_user(&self, root: &Root, error: &LoadError) -> bool {
        let (set, LoadError::Order { file, copy, .. }) = (self.all.set(), error) else { return false };
        split_name(&set[*file].installed).is_some_and(|(place, _)| place == root.place)
            && copy.is_none_or(|copy| set.owner(copy) != root.distribution)
    }

    /// Adds the errors that the import would meet once the earlier ones were repaired.
    fn with_later_errors(
        &mut self,
        plan: &LoadPlan,
        root: &Root,
        mut errors: Vec<LoadError>,
    ) -> Vec<LoadError> {
        const MOST_ROUNDS: usize = 8;
        for _ in 0..MOST_ROUNDS {
            let repaired = HashSet::from_iter(errors.iter().cloned());
            let mut run = Run::new(plan, Process::new(self.context, &repaired));
            let raised = run.import(root.module).err();
            self.evidence.absorb(run.process.evidence);
            let Some(next) = raised.and_then(|raised| raised.failures.into_iter().next()) else { break };
            errors.extend(next.errors.iter().cloned());
        }
        errors
    }

    fn fatal_faults(&self, errors: &[LoadError], alternatives: usize) -> Vec<Fault> {
        let explainer =
            Explainer { all: self.all, interpreter: self.interpreter, may_vary: alternatives > 1 };
        let (mut faults, mut libraries) = (Vec::new(), HashSet::default());
        for error in errors.iter().unique().filter(|error| self.selection.has(self.all, error)) {
            let fault = explainer.fault(error);
            // One library serves all that lack it, but each user of another version may have to move.
            let is_repeat = matches!(error, LoadError::Library { name, .. } if !libraries.insert(name));
            if !is_repeat || fault.kind == FaultKind::OtherVersion {
                faults.push(Fault { stops: Stops::Import, alternatives, ..fault });
            }
        }
        faults
    }

    /// What an import that works goes without.
    fn shortcomings(&mut self, plan: &LoadPlan, root: &Root, peers: &[&Root], mut run: Run) -> Vec<Fault> {
        let (id, main_name) = (root.distribution, self.main_module(root.distribution));
        let main = match main_name {
            Some(name) => peers.iter().find(|each| *plan.module(each.module).name == *name),
            None => peers.first(),
        };
        let mut faults = Vec::new();
        if main.is_some_and(|main| main.module == root.module) {
            if self.selection.is_all() {
                faults = lost_features(self.all, self.interpreter, &run.process, id);
                self.explained.extend(faults.iter().flat_map(|each| &each.parts).cloned());
            }
            faults.extend(self.mismatches(id));
        }
        let is_under = |installed: &str, root: &Root| {
            installed.strip_prefix(&root.place).is_some_and(|rest| rest.starts_with(['/', '.']))
        };
        let is_ours = |installed: &str| {
            peers.iter().find(|each| is_under(installed, each)).unwrap_or(&peers[0]).module == root.module
        };
        let mut failures = Vec::from_iter(run.survived.drain(..).map(Rc::unwrap_or_clone));
        failures.retain(|failure| failure.file.is_none_or(|file| !run.process.loaded.contains(&file)));
        failures.extend(self.load_on_demand(&mut run.process, id, &is_ours));
        failures.retain(|failure| failure.file.is_none_or(|file| !run.replaced.contains(&file)));
        faults.extend(self.failing_parts(id, failures));
        self.evidence.absorb(run.process.evidence);
        faults
    }

    /// The faults of a distribution's files, where no import that works has tried them.
    pub fn without_import(&mut self, id: DistributionId) -> Vec<Fault> {
        let none = HashSet::default();
        let failures = self.load_on_demand(&mut Process::new(self.context, &none), id, &|_| true);
        [self.mismatches(id), self.failing_parts(id, failures)].concat()
    }

    /// Imports a module for the evidence alone.
    pub fn try_module(&mut self, plan: &LoadPlan, module: ModuleId) -> Evidence {
        let none = HashSet::default();
        let mut run = Run::new(plan, Process::new(self.context, &none));
        _ = run.import(module);
        run.process.evidence
    }

    /// The module that a distribution's data says its users import.
    fn main_module(&self, id: DistributionId) -> Option<&'static str> {
        self.all.set()[id].described()?.entry.module.as_deref()
    }

    /// The verdict on another distribution's module, where this one is its plug-in and falls short.
    pub fn plug_in(&self, id: DistributionId, roots: &[Root]) -> Option<Judged> {
        let module = self.main_module(id)?;
        if roots.iter().any(|root| root.distribution == id && root.place.ends_with(&format!("/{module}"))) {
            return None;
        }
        let none = HashSet::default();
        let faults = lost_features(self.all, self.interpreter, &Process::new(self.context, &none), id);
        (!faults.is_empty()).then(|| judged(module, id, Verdict::Limited, faults))
    }

    /// The versions of other packages that a distribution does not work with, though it imports.
    fn mismatches(&self, id: DistributionId) -> Vec<Fault> {
        let installed = InstalledDist { all: self.all, id };
        let cuda =
            installed.cuda_mismatch().and(installed.files().next()).map(|file| LoadError::OtherCuda { file });
        let abi = installed.abi_mismatch().map(|(old, _)| LoadError::OldAbi { file: old.files[0] });
        self.explain(cuda.iter().chain(&abi))
    }

    fn explain<'e>(&self, errors: impl Iterator<Item = &'e LoadError>) -> Vec<Fault> {
        let explainer = Explainer { all: self.all, interpreter: self.interpreter, may_vary: false };
        errors
            .filter(|error| self.selection.has(self.all, error))
            .map(|error| explainer.fault(error))
            .collect()
    }

    /// `is_ours` picks the files by their installed paths.
    fn load_on_demand(
        &self,
        process: &mut Process,
        id: DistributionId,
        is_ours: &dyn Fn(&str) -> bool,
    ) -> Vec<Failure> {
        let (set, mut failures) = (self.all.set(), Vec::new());
        let is_for_this_python = |file: FileId| {
            let tag = split_name(&set[file].installed).map_or("", |(_, tag)| tag);
            self.interpreter.python.is_none_or(|python| imports_suffix(&python.tag(), tag))
        };
        for file in set.files_of(id).filter(|&file| self.all.graph.loader.is_root(file)) {
            // The programs of a checked input are held to its neighbours too.
            let is_loaded = set[file].elf.kind == Kind::SharedLibrary || !self.selection.is_all();
            if is_loaded && is_ours(&set[file].installed) && is_for_this_python(file) {
                failures.extend(process.dlopen(file, false, Occasion::OnDemand).err());
            }
        }
        failures.extend(process.doubts.drain(..).map(Rc::unwrap_or_clone));
        let lost = set[id].lost_libraries().filter(|lost| is_ours(&lost.installed));
        failures.extend(lost.map(|lost| Failure::of(LoadError::Broken(lost_library(id, lost)))));
        failures
    }

    /// Of the distribution's own files that some ordinary run would load.
    fn failing_parts(&self, id: DistributionId, failures: Vec<Failure>) -> Vec<Fault> {
        let (all, set) = (self.all, self.all.set());
        let is_spare = |file: FileId| {
            self.explained.contains(&set[file].path)
                || InstalledDist { all, id: set.owner(file) }.is_unused(file)
        };
        let is_drivers = |error: &LoadError| match error {
            LoadError::Library { name, .. } => Nvidia.has_library(name) == Answer::Yes,
            _ => false,
        };
        let (mut faults, mut seen) = (Vec::new(), HashSet::default());
        for failure in failures.iter().filter(|failure| !failure.file.is_some_and(is_spare)) {
            let Some((_, path)) = failure.part(set).filter(|(owner, _)| *owner == id) else { continue };
            let errors = failure
                .errors
                .iter()
                .filter(|error| !error.file().is_some_and(is_spare) && !is_drivers(error));
            let own = self.explain(errors.filter(|error| seen.insert((path, *error))));
            faults.extend(own.into_iter().map(|fault| Fault { parts: [path.into()].into(), ..fault }));
        }
        faults
    }
}

fn judged(module: &str, distribution: DistributionId, predicted: Verdict, mut faults: Vec<Fault>) -> Judged {
    faults.iter_mut().for_each(|fault| _ = fault.imports.insert(module.into()));
    let import = Import {
        module: module.into(),
        distribution,
        predicted,
        faults: Vec::new(),
        fails_with: None,
        real: None,
    };
    Judged { import, faults, modules: Vec::new() }
}
