//! The state of the evaluation that turns modules' syntax into steps. Each module is evaluated once.

use std::rc::Rc;

use foldhash::HashMap;
use index_vec::IndexVec;

use super::builtins::Builtins;
use super::finder::InstalledFile;
use super::steps::{Module, ModuleId, ScopeLabel, Step};
use super::value::PyValue;
use crate::read::input::Entry;
use crate::read::model::{DistributionId, Set};
use crate::read::python::syntax::{self, Name, Namespacing};
use crate::support::{ReadError, ReadResult};

/// Fuel is what keeps loops and calls from multiplying the work. A statement, an expression and a bound name
/// each take one unit. Without fuel, a loop's body is evaluated once, and a call is not followed.
const MODULE_FUEL: usize = 200_000;
/// All modules together start with this much, and gain a unit for each byte of source that is read.
pub const SHARED_FUEL: usize = 1_000_000;

pub type Names = HashMap<Name, PyValue>;

/// Gives the syntax of a source, which lies in the named package.
pub type ReadSource<'a> = dyn Fn(&Entry, &str) -> Option<ReadResult<syntax::ModuleSyntax>> + 'a;

pub struct Evaluator<'a> {
    pub set: &'a Set,
    pub builtins: Builtins<'a>,
    pub read: &'a ReadSource<'a>,
    pub modules: IndexVec<ModuleId, Module>,
    pub namespaces: IndexVec<ModuleId, Namespace>,
    /// `None` for a module that the set lacks.
    pub by_name: HashMap<Rc<str>, Option<ModuleId>>,
    pub unread: Vec<(InstalledFile<'a>, ReadError)>,
    /// Modules that were first imported too deep down, and are still to be evaluated.
    pub deferred: Vec<(ModuleId, InstalledFile<'a>)>,
    pub labels: ScopeLabel,
    /// The blocks, calls and imports that are open.
    pub depth: usize,
    pub shared_fuel: usize,
}

#[derive(Default)]
pub struct Namespace {
    pub names: Names,
    /// `__path__`
    pub folders: Vec<String>,
    /// The names that functions may change, in order.
    pub globals: Vec<Name>,
    pub namespacing: Namespacing,
    /// Its code has changed `__path__` in a way that is not followed.
    pub has_other_folders: bool,
}

/// A module's top level, or one call of a function.
pub struct Frame {
    pub module: ModuleId,
    pub owner: DistributionId,
    /// `None` at the top level.
    pub locals: Option<Names>,
    /// Each name that was bound, with its value before, so that a branch can be undone.
    pub journal: Vec<(Name, Option<PyValue>)>,
    pub steps: Vec<Step>,
    /// Where `return`, `break` and `continue` lead.
    pub exits: [ScopeLabel; 3],
    pub returned: Option<PyValue>,
    pub calls: usize,
    /// What is left of the module's own fuel.
    pub fuel: usize,
}

impl Frame {
    pub fn new(module: ModuleId, owner: DistributionId) -> Self {
        Self {
            module,
            owner,
            locals: None,
            journal: Vec::new(),
            steps: Vec::new(),
            exits: [0; 3],
            returned: None,
            calls: 0,
            fuel: MODULE_FUEL,
        }
    }

    pub fn load_unknown(&mut self, by: DistributionId) {
        match self.steps.last() {
            Some(Step::LoadUnknown { name: None, by: last, .. }) if *last == by => {}
            _ => self.steps.push(Step::LoadUnknown { name: None, is_global: true, by }),
        }
    }
}

impl Evaluator<'_> {
    pub fn label(&mut self) -> ScopeLabel {
        self.labels += 1;
        self.labels
    }

    pub fn spend(&mut self, frame: &mut Frame, fuel: usize) {
        frame.fuel = frame.fuel.saturating_sub(fuel);
        self.shared_fuel = self.shared_fuel.saturating_sub(fuel);
    }

    pub fn fuel(&self, frame: &Frame) -> usize {
        frame.fuel.min(self.shared_fuel)
    }
}
