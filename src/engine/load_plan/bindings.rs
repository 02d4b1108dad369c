//! The values of names, also after branches of which only one ran.

use foldhash::HashMap;

use super::evaluator::{Evaluator, Frame, Names};
use super::steps::Step;
use super::value::PyValue;
use crate::read::python::syntax::Name;

/// What a block would do, with its bindings undone.
pub struct Branch {
    pub steps: Vec<Step>,
    pub bound: Names,
    /// The statement after the block may run next.
    pub goes_on: bool,
}

impl Evaluator<'_> {
    fn scope<'f>(&'f mut self, frame: &'f mut Frame) -> &'f mut Names {
        frame.locals.as_mut().unwrap_or(&mut self.namespaces[frame.module].names)
    }

    pub fn lookup(&self, frame: &Frame, name: &Name) -> Option<PyValue> {
        let local = frame.locals.as_ref().and_then(|locals| locals.get(name));
        local.or_else(|| self.namespaces[frame.module].names.get(name)).cloned()
    }

    pub fn bind(&mut self, frame: &mut Frame, name: &Name, value: PyValue) {
        self.spend(frame, 1);
        self.namespaces[frame.module].has_other_folders |= name == "__path__";
        let may_change = self.namespaces[frame.module].globals.binary_search(name).is_ok();
        let value = if may_change { value.either(&PyValue::Unknown) } else { value };
        let before = self.scope(frame).insert(name.clone(), value);
        frame.journal.push((name.clone(), before));
    }

    /// `run` says whether the statement after it may run.
    pub fn branch(&mut self, frame: &mut Frame, run: impl FnOnce(&mut Self, &mut Frame) -> bool) -> Branch {
        let (steps, journal) = (std::mem::take(&mut frame.steps), std::mem::take(&mut frame.journal));
        let goes_on = run(self, frame);
        let mut bound = Names::default();
        for (name, before) in std::mem::replace(&mut frame.journal, journal).into_iter().rev() {
            let after = match before {
                Some(value) => self.scope(frame).insert(name.clone(), value),
                None => self.scope(frame).remove(&name),
            };
            bound.entry(name).or_insert(after.unwrap_or(PyValue::Unknown));
        }
        Branch { steps: std::mem::replace(&mut frame.steps, steps), bound, goes_on }
    }

    /// Binds each name to the value on which the branches agree, and says whether any branch goes on.
    pub fn merge(&mut self, frame: &mut Frame, branches: &[&Branch]) -> bool {
        // What follows a loop sees the bindings of a branch that breaks.
        let counted = Vec::from_iter(branches.iter().filter(|branch| branch.goes_on || frame.exits[1] != 0));
        let mut merged = HashMap::<&Name, (PyValue, usize)>::default();
        for (name, value) in counted.iter().flat_map(|branch| &branch.bound) {
            let (known, count) = merged.entry(name).or_insert((value.clone(), 0));
            (*known, *count) = (known.clone().either(value), *count + 1);
        }
        for (name, (value, count)) in merged {
            let before = self.scope(frame).get(name).filter(|_| count < counted.len()).cloned();
            self.bind(frame, name, before.iter().fold(value, PyValue::either));
        }
        branches.iter().any(|branch| branch.goes_on)
    }

    /// Goes on after one of several branches, not knowing which.
    pub fn either(&mut self, frame: &mut Frame, branches: Vec<Branch>) -> bool {
        let goes_on = self.merge(frame, &Vec::from_iter(&branches));
        if branches.iter().any(|branch| !branch.steps.is_empty()) {
            frame.steps.push(Step::Either(branches.into_iter().map(|branch| branch.steps).collect()));
        }
        goes_on
    }

    /// Binds to unknown values what a block binds, since it may have stopped anywhere.
    pub fn forget(&mut self, frame: &mut Frame, bound: &Names) {
        for (name, value) in bound {
            self.bind(frame, name, value.clone().either(&PyValue::Unknown));
        }
    }
}
