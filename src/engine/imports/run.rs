//! Follows one import's steps as Python would. A failure is certain only where no other way is left open.

use std::mem::take;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::dlopen::Occasion;
use super::load_error::{Failure, LoadError};
use super::main_library::main_library;
use super::process::Process;
use crate::engine::load_plan::{
    DEEPEST, Exception, ImportHook, LoadPlan, Loadable, ModuleId, ScopeLabel, Step,
};
use crate::read::model::{DistributionId, FileId};
use crate::read::scan::cuda::libraries::is_nvidias;

/// Retries can multiply the steps of one import. Past this many, the rest is uncertain.
const MOST_STEPS: usize = 2_000_000;
/// How many failures one exception is traced back to.
pub const MOST_ALTERNATIVES: usize = 64;

#[derive(Clone)]
pub struct Raised {
    pub exception: Exception,
    /// One for each alternative that was tried. Empty for a `raise` that no error led to.
    pub failures: Vec<Rc<Failure>>,
    /// The modules whose imports it ended, innermost first.
    pub modules: Vec<ModuleId>,
    /// The failures were caught, and are only taken to be the reason for a later `raise`.
    pub is_inferred: bool,
}

pub enum Flow {
    Next,
    Leave(ScopeLabel),
    Raise(Raised),
}

enum ModuleState {
    /// With the exceptions that it may have raised.
    Imported(Vec<Raised>),
    /// With the process's generation at that time.
    Failed(Raised, usize),
}

pub struct Run<'r, 'p, 'a> {
    pub(super) plan: &'r LoadPlan<'p>,
    pub process: Process<'a>,
    modules: HashMap<ModuleId, ModuleState>,
    /// The distributions whose modules have run.
    pub reached: HashSet<DistributionId>,
    /// Those of them whose `__getattr__` was asked for a name, and so has imported what the plan does not
    /// show.
    pub used_lazily: HashSet<DistributionId>,
    /// Who has asked for the version of which project. Without a name, it may be any.
    pub version_readers: HashSet<(DistributionId, Option<Rc<str>>)>,
    /// The distributions whose source mentions a way to change where modules come from.
    pub(super) hooking: HashSet<DistributionId>,
    pub(super) hooks: Vec<(DistributionId, &'r ImportHook)>,
    /// The scopes that an undecided branch may have left.
    pub(super) maybe_left: HashSet<ScopeLabel>,
    pub(super) undecided_branches: usize,
    /// The open blocks of the current module that let it go on after an `ImportError`.
    pub(super) guards: usize,
    /// The exceptions that handlers are running for.
    pub(super) handling: Vec<Raised>,
    /// The exceptions of paths that may not run, as long as nothing has caught them.
    pub possible: Vec<Raised>,
    /// The failures that the import went on after.
    pub survived: Vec<Rc<Failure>>,
    /// The addresses of `survived`, since each later `raise` that may not run brings the same failures again.
    is_survived: HashSet<*const Failure>,
    /// The failed loads that the import went on after since the current module started.
    pub(super) failed_loads: Vec<Rc<Failure>>,
    /// The files whose place an alternative took.
    pub replaced: HashSet<FileId>,
    depth: usize,
    steps: usize,
    pub is_past_limit: bool,
}

impl Raised {
    pub fn of(exception: Exception, failure: Rc<Failure>) -> Self {
        Self { exception, failures: vec![failure], modules: Vec::new(), is_inferred: false }
    }
}

impl<'r, 'p, 'a> Run<'r, 'p, 'a> {
    pub fn new(plan: &'r LoadPlan<'p>, process: Process<'a>) -> Self {
        Self {
            plan,
            process,
            modules: HashMap::default(),
            reached: HashSet::default(),
            used_lazily: HashSet::default(),
            version_readers: HashSet::default(),
            hooking: HashSet::default(),
            hooks: Vec::new(),
            maybe_left: HashSet::default(),
            undecided_branches: 0,
            guards: 0,
            handling: Vec::new(),
            possible: Vec::new(),
            survived: Vec::new(),
            is_survived: HashSet::default(),
            failed_loads: Vec::new(),
            replaced: HashSet::default(),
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
            Some(ModuleState::Imported(possible)) => {
                possible.clone().into_iter().for_each(|raised| self.may_raise(raised));
                return Ok(());
            }
            Some(ModuleState::Failed(raised, generation)) if *generation == self.process.generation() => {
                return Err(raised.clone());
            }
            _ => self.modules.insert(id, ModuleState::Imported(Vec::new())),
        };
        self.reached.extend(module.owner);
        self.hooking.extend(module.owner.filter(|_| module.may_hook_imports));
        self.survive(module.lost_init.clone().map(|broken| Rc::new(Failure::of(LoadError::Broken(broken)))));

        let (outer_handling, outer_loads) = (take(&mut self.handling), take(&mut self.failed_loads));
        let outer_guards = take(&mut self.guards);
        let (flow, mut possible) = self.watch(&module.steps);
        (self.handling, self.guards) = (outer_handling, outer_guards);
        let own_loads = std::mem::replace(&mut self.failed_loads, outer_loads);
        self.survive(own_loads.into_iter().filter(|failure| failure.file.is_some()));

        possible.iter_mut().for_each(|raised| raised.modules.push(id));
        possible.iter().for_each(|raised| self.may_raise(raised.clone()));
        let Flow::Raise(mut raised) = flow else {
            self.modules.insert(id, ModuleState::Imported(possible));
            return Ok(());
        };
        raised.modules.push(id);
        self.modules.insert(id, ModuleState::Failed(raised.clone(), self.process.generation()));
        Err(raised)
    }

    /// Runs a block, and gives the exceptions that it may have raised apart from the earlier ones.
    pub(super) fn watch(&mut self, steps: &'r [Step]) -> (Flow, Vec<Raised>) {
        let earlier = take(&mut self.possible);
        let flow = self.block(steps);
        (flow, std::mem::replace(&mut self.possible, earlier))
    }

    pub(super) fn block(&mut self, steps: &'r [Step]) -> Flow {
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

    fn step(&mut self, step: &'r Step) -> Flow {
        match step {
            Step::Import(module) => return self.import(*module).map_or_else(Flow::Raise, |()| Flow::Next),
            Step::Missing { module, importer } => return self.import_missing(module, *importer),
            Step::Unbound(wanted) => return self.import_unbound(wanted),
            Step::Unread { owner, path, reason } => {
                let error = LoadError::Unread { owner: *owner, path: path.clone(), reason: reason.clone() };
                self.may_raise(Raised::of(Exception::Unknown, Failure::of(error).into()));
            }
            Step::Hook(by, hook) => self.hooks.push((*by, hook)),
            Step::ReadVersion { project, by } => _ = self.version_readers.insert((*by, project.clone())),
            Step::Open { name, by } if self.process.cannot_open(*by, name) => {
                return self.fail(LoadError::Opened { by: *by, name: name.clone() }, *by, Exception::Os);
            }
            Step::Open { .. } => {}
            Step::NotFound { name, by } => {
                self.survive([Failure::of(LoadError::Opened { by: *by, name: name.clone() }).into()])
            }
            Step::Load { target: Loadable::Broken(broken), raises, .. } => {
                return self.fail(LoadError::Broken(broken.clone()), broken.owner, *raises);
            }
            Step::Load { target: Loadable::File(file), raises, is_global } => {
                let is_global = *is_global || (self.process.imports_globally && *raises == Exception::Import);
                let occasion = if self.is_certain() { Occasion::Certain } else { Occasion::Possible };
                if let Err(failure) = self.process.dlopen(*file, is_global, occasion) {
                    let exception = self.process.exception_for(&failure).unwrap_or(*raises);
                    return Flow::Raise(Raised::of(exception, failure.into()));
                }
            }
            Step::LoadUnknown { name, is_global, by } => {
                if name.is_none() {
                    self.may_load_main_library(*by, Exception::Os);
                }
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
            Step::ImportUnknown(by) => {
                self.may_load_main_library(*by, Exception::Import);
                self.process.unknown_importers.insert(*by);
            }
            Step::Preload(files) => self.process.preloaded.extend(files),
            Step::Raise(class) => return Flow::Raise(self.raise(*class)),
            Step::Try { body, handlers, orelse } => return self.attempt(body, handlers, orelse),
            Step::Either(branches) => {
                return self.either(branches.iter().map(Vec::as_slice).collect(), &[], None);
            }
            Step::Scope(label, steps) => return self.scope(*label, steps),
            Step::Leave(label) => return Flow::Leave(*label),
        }
        Flow::Next
    }

    /// Whether the import surely comes to the current step.
    pub(super) fn is_certain(&self) -> bool {
        self.undecided_branches == 0 && self.maybe_left.is_empty()
    }

    /// What a repaired module would load is unknown.
    pub(super) fn fail(&mut self, error: LoadError, owner: DistributionId, exception: Exception) -> Flow {
        if self.process.repaired.contains(&error) {
            self.process.unknown_loaders.insert(owner);
            self.process.outside_imports.insert("".into());
            return Flow::Next;
        }
        Flow::Raise(Raised::of(exception, Failure::of(error).into()))
    }

    /// A load of an unknown path, by a package that has none of its native code yet, is likely for that code.
    fn may_load_main_library(&mut self, by: DistributionId, exception: Exception) {
        let context = self.process.context;
        let Some(main) = main_library(context, by) else { return };
        let is_extension =
            main.failure.file.is_some_and(|file| context.graph.set()[file].elf.is_python_extension);
        // A global load is rather for the library that lends an extension module its symbols.
        let lacks_only_symbols =
            main.failure.errors.iter().all(|error| matches!(error, LoadError::Symbols { version: None, .. }));
        if is_extension && lacks_only_symbols && self.process.unknown_global_loaders.contains(&by) {
            return;
        }
        if (is_extension || exception == Exception::Os) && !self.process.has_native_code_of(by) {
            self.may_raise(Raised::of(exception, main.failure));
        }
    }

    pub(super) fn may_raise(&mut self, raised: Raised) {
        let Some(first) = raised.failures.first() else { return };
        let is_same =
            |known: &Raised| known.exception == raised.exception && known.failures[0].errors == first.errors;
        if self.possible.len() < MOST_ALTERNATIVES && !self.possible.iter().any(is_same) {
            self.possible.push(raised);
        }
    }

    pub(super) fn survive(&mut self, failures: impl IntoIterator<Item = Rc<Failure>>) {
        for failure in failures {
            let is_load = failure.file.is_some()
                || matches!(failure.errors[..], [LoadError::Opened { .. }])
                || self.process.context.is_for_declared_module(&failure.errors[0]);
            let is_same = |known: &Rc<Failure>| match failure.file {
                Some(file) => known.file == Some(file),
                None => known.errors == failure.errors,
            };
            let is_new_load = is_load && !self.failed_loads.iter().any(is_same);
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
            is_inferred: current.is_none_or(|raised| raised.is_inferred),
        }
    }
}
