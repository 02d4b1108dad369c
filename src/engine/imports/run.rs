//! Follows one import's steps as Python would. A failure counts only where no other way is left open.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::dlopen::Occasion;
use super::load_error::{Failure, LoadError};
use super::process::Process;
use crate::engine::load_plan::{Catches, DEEPEST, Exception, LoadPlan, Loadable, ModuleId, ScopeLabel, Step};
use crate::read::model::{DistributionId, FileId};
use crate::read::scan::cuda::libraries::is_nvidias;

/// Retries can multiply the steps of one import. Past this many, the rest is uncertain.
const MOST_STEPS: usize = 2_000_000;
/// How many failures one exception is traced back to.
const MOST_ALTERNATIVES: usize = 64;

#[derive(Clone)]
pub struct Raised {
    exception: Exception,
    /// One for each alternative that was tried. Empty for a `raise` that no error led to.
    pub failures: Vec<Rc<Failure>>,
    /// The modules whose imports it ended, innermost first.
    pub modules: Vec<ModuleId>,
}

enum Flow {
    Next,
    Leave(ScopeLabel),
    Raise(Raised),
}

pub struct Run<'p, 'a> {
    plan: &'p LoadPlan<'p>,
    pub process: Process<'a>,
    /// Each module that was started, with its failure and the process's generation at that time.
    modules: HashMap<ModuleId, Option<(Raised, usize)>>,
    /// The distributions whose code may have changed where modules come from.
    hooking: HashSet<DistributionId>,
    /// The scopes that an undecided branch may have left.
    maybe_left: HashSet<ScopeLabel>,
    undecided_branches: usize,
    /// The exceptions that handlers are running for.
    handling: Vec<Raised>,
    /// The failures that the import went on after.
    pub survived: Vec<Rc<Failure>>,
    /// The addresses of `survived`, since each later `raise` that may not run brings the same failures again.
    is_survived: HashSet<*const Failure>,
    /// The failed loads that the import went on after since the current module started.
    failed_loads: Vec<Rc<Failure>>,
    /// The files whose place an alternative took.
    pub replaced: HashSet<FileId>,
    depth: usize,
    steps: usize,
    pub is_past_limit: bool,
}

impl<'p, 'a> Run<'p, 'a> {
    pub fn new(plan: &'p LoadPlan<'p>, process: Process<'a>) -> Self {
        let (modules, hooking, maybe_left, handling, survived, replaced) = Default::default();
        Self {
            plan,
            process,
            modules,
            hooking,
            maybe_left,
            undecided_branches: 0,
            handling,
            survived,
            is_survived: HashSet::default(),
            failed_loads: Vec::new(),
            replaced,
            depth: 0,
            steps: 0,
            is_past_limit: false,
        }
    }

    pub fn import(&mut self, id: ModuleId) -> Result<(), Raised> {
        let module = self.plan.module(id);
        if let Some(parent) = module.parent {
            self.import(parent)?;
        }
        match self.modules.get(&id) {
            Some(None) => return Ok(()),
            Some(Some((raised, generation))) if *generation == self.process.generation() => {
                return Err(raised.clone());
            }
            _ => self.modules.insert(id, None),
        };
        self.hooking.extend(module.owner.filter(|_| module.may_hook_imports));
        self.survive(module.lost_init.clone().map(|broken| Rc::new(Failure::of(LoadError::Broken(broken)))));
        let outer_handling = std::mem::take(&mut self.handling);
        let outer_loads = std::mem::take(&mut self.failed_loads);
        let flow = self.block(&module.steps);
        self.handling = outer_handling;
        let own_loads = std::mem::replace(&mut self.failed_loads, outer_loads);
        self.survive(own_loads);
        let Flow::Raise(mut raised) = flow else { return Ok(()) };
        raised.modules.push(id);
        self.modules.insert(id, Some((raised.clone(), self.process.generation())));
        Err(raised)
    }

    fn block(&mut self, steps: &[Step]) -> Flow {
        self.steps += steps.len();
        self.is_past_limit |= self.depth > DEEPEST || self.steps > MOST_STEPS;
        self.depth += 1;
        let mut flow = Flow::Next;
        for step in steps {
            if self.is_past_limit || !matches!(flow, Flow::Next) {
                break;
            }
            flow = self.step(step);
        }
        self.depth -= 1;
        flow
    }

    fn step(&mut self, step: &Step) -> Flow {
        match step {
            Step::Import(module) => return self.import(*module).map_or_else(Flow::Raise, |()| Flow::Next),
            Step::Missing { module, importer }
                if self.process.context.is_installed() && self.is_surely_missing(module, *importer) =>
            {
                return self.fail(
                    LoadError::Module { importer: *importer, module: module.clone() },
                    *importer,
                    Exception::ModuleNotFound,
                );
            }
            Step::Missing { module, .. } => self.process.import_outside(module),
            Step::Load { target: Loadable::Broken(broken), raises, .. } => {
                return self.fail(LoadError::Broken(broken.clone()), broken.owner, *raises);
            }
            Step::Load { target: Loadable::File(file), raises, is_global } => {
                let is_certain = self.undecided_branches == 0 && self.maybe_left.is_empty();
                let is_global = *is_global || (self.process.imports_globally && *raises == Exception::Import);
                if let Err(failure) = self.process.dlopen(
                    *file,
                    is_global,
                    if is_certain { Occasion::Certain } else { Occasion::Possible },
                ) {
                    return Flow::Raise(Raised {
                        exception: *raises,
                        failures: vec![Rc::new(failure)],
                        modules: Vec::new(),
                    });
                }
            }
            Step::LoadUnknown { name, is_global, by } => {
                name.iter().for_each(|name| _ = self.process.names.entry(name.clone()).or_default());
                self.process.unknown_loaders.extend((name.is_none() || *is_global).then_some(*by));
                self.process.global_loaders.extend(is_global.then_some(*by));
                // A library may import modules as it starts, but NVIDIA's know nothing of Python.
                if !name.as_deref().is_some_and(is_nvidias) {
                    self.process.unknown_importers.insert(*by);
                }
            }
            Step::LoadByName(name) => _ = self.process.loaded_by_name.insert(name.clone()),
            Step::LoadUnknownGlobally(by) => _ = self.process.unknown_global_loaders.insert(*by),
            Step::DlopenFlags { is_global } => {
                self.process.imports_globally = *is_global && self.undecided_branches == 0
            }
            Step::ImportUnknown(by) => _ = self.process.unknown_importers.insert(*by),
            Step::Preload(files) => self.process.preloaded.extend(files),
            Step::Raise(class) => return Flow::Raise(self.raise(*class)),
            Step::Try { body, handlers, orelse } => return self.attempt(body, handlers, orelse),
            Step::Either(branches) => return self.either(branches.iter().map(Vec::as_slice).collect(), None),
            Step::Scope(label, steps) => return self.scope(*label, steps),
            Step::Leave(label) => return Flow::Leave(*label),
        }
        Flow::Next
    }

    /// What a repaired module would load is unknown.
    fn fail(&mut self, error: LoadError, owner: DistributionId, exception: Exception) -> Flow {
        if self.process.repaired.contains(&error) {
            self.process.unknown_loaders.insert(owner);
            self.process.outside_imports.insert("".into());
            return Flow::Next;
        }
        Flow::Raise(Raised { exception, failures: vec![Rc::new(Failure::of(error))], modules: Vec::new() })
    }

    /// Import hooks can provide any module. Where there may be some, a module counts as missing only if its
    /// importer also lacks a dependency.
    fn is_surely_missing(&self, module: &str, importer: DistributionId) -> bool {
        let has_hooks = self.plan.interpreter().has_import_hooks || self.hooking.contains(&importer);
        let lacks_dependency = || self.process.context.environment.uninstalled(importer).next().is_some();
        (!has_hooks || lacks_dependency()) && !self.plan.may_provide(module, &self.hooking)
    }

    fn survive(&mut self, failures: impl IntoIterator<Item = Rc<Failure>>) {
        for failure in failures {
            let is_new_load =
                failure.file.is_some() && self.failed_loads.iter().all(|known| known.file != failure.file);
            if is_new_load && self.failed_loads.len() < MOST_ALTERNATIVES {
                self.failed_loads.push(failure.clone());
            }
            if self.is_survived.insert(Rc::as_ptr(&failure)) {
                self.survived.push(failure);
            }
        }
    }

    /// A `raise` outside a handler is due to the loads that failed before it in its module.
    fn raise(&self, class: Option<Exception>) -> Raised {
        let current = self.handling.last();
        Raised {
            exception: class.or(current.map(|raised| raised.exception)).unwrap_or(Exception::Unknown),
            failures: current.map_or(&self.failed_loads, |raised| &raised.failures).clone(),
            modules: current.map(|raised| raised.modules.clone()).unwrap_or_default(),
        }
    }

    fn attempt(&mut self, body: &[Step], handlers: &[(Catches, Vec<Step>)], orelse: &[Step]) -> Flow {
        let all = || handlers.iter().map(|(_, steps)| steps.as_slice());
        let raised = match self.block(body) {
            // The body may also raise what the plan does not show.
            Flow::Next => return self.either([orelse].into_iter().chain(all()).collect(), None),
            Flow::Raise(raised) => raised,
            leave => return leave,
        };
        let answers = Vec::from_iter(handlers.iter().map(|(catches, _)| catches.exception(raised.exception)));
        let sure = answers.iter().position(|answer| *answer == Some(true));
        let possible = all()
            .zip(&answers)
            .take(sure.map_or(usize::MAX, |index| index + 1))
            .filter(|(_, answer)| **answer != Some(false));
        let branches = Vec::from_iter(possible.map(|(steps, _)| steps));
        let loaded = self.process.loaded.len();
        self.handling.push(raised.clone());
        let flow = match (&branches[..], sure) {
            ([only], Some(_)) => self.block(only),
            _ => self.either(branches, sure.is_none().then(|| raised.clone())),
        };
        self.handling.pop();
        match flow {
            Flow::Raise(later) => Flow::Raise(later.after(raised)),
            flow => {
                let is_replaced = self.process.loaded.len() > loaded;
                self.replaced.extend(
                    raised.failures.iter().filter_map(|failure| failure.file).filter(|_| is_replaced),
                );
                self.survive(raised.failures);
                flow
            }
        }
    }

    /// Runs every branch. `uncaught` is a further outcome, which has no steps.
    fn either(&mut self, branches: Vec<&[Step]>, uncaught: Option<Raised>) -> Flow {
        let (mut raised, mut labels, mut goes_on) = (Vec::from_iter(uncaught), Vec::new(), false);
        self.undecided_branches += 1;
        for steps in branches {
            match self.block(steps) {
                Flow::Next => goes_on = true,
                Flow::Leave(label) => labels.push(label),
                Flow::Raise(each) => raised.push(each),
            }
        }
        self.undecided_branches -= 1;
        if !goes_on && labels.is_empty() {
            let exception = raised
                .iter()
                .map(|each| each.exception)
                .reduce(|a, b| if a == b { a } else { Exception::Unknown });
            let telling = raised.iter().position(|each| !each.failures.is_empty()).unwrap_or(0);
            return exception.map_or(Flow::Next, |exception| {
                Flow::Raise(Raised { exception, ..raised.swap_remove(telling) })
            });
        }
        self.survive(raised.into_iter().flat_map(|each| each.failures));
        let last = labels.last().copied().filter(|_| !goes_on);
        self.maybe_left.extend(labels.into_iter().filter(|label| Some(*label) != last));
        last.map_or(Flow::Next, Flow::Leave)
    }

    fn scope(&mut self, label: ScopeLabel, steps: &[Step]) -> Flow {
        let flow = self.block(steps);
        match (flow, self.maybe_left.remove(&label)) {
            (Flow::Leave(target), _) if target == label => {}
            (flow, false) => return flow,
            (Flow::Leave(target), true) => _ = self.maybe_left.insert(target),
            (Flow::Raise(raised), true) => self.survive(raised.failures),
            (Flow::Next, true) => {}
        }
        Flow::Next
    }
}

impl Raised {
    /// Puts the failures that led to a handler before the handler's own. A second try at a file replaces the
    /// first.
    fn after(mut self, earlier: Self) -> Self {
        let is_repeated = |old: &Failure| {
            self.failures
                .iter()
                .any(|new| new.errors == old.errors || (old.file.is_some() && new.file == old.file))
        };
        let first = Vec::from_iter(earlier.failures.into_iter().filter(|old| !is_repeated(old)));
        if !first.is_empty() {
            self.modules = earlier.modules;
        }
        self.failures.splice(..0, first);
        self.failures.truncate(MOST_ALTERNATIVES);
        self
    }
}
