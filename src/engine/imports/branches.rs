//! How a failure travels through handlers, and through branches that the source does not decide.

use std::rc::Rc;

use super::load_error::{Failure, LoadError};
use super::main_library::is_main_failure;
use super::run::{Flow, MOST_ALTERNATIVES, Raised, Run};
use crate::engine::load_plan::{Catches, Exception, ScopeLabel, Step, always_raises};

type Handlers = [(Catches, Vec<Step>)];

impl<'r> Run<'r, '_, '_> {
    pub(super) fn attempt(&mut self, body: &'r [Step], handlers: &'r Handlers, orelse: &'r [Step]) -> Flow {
        let goes_on = |(catches, steps): &(Catches, Vec<Step>)| {
            catches.exception(Exception::Import) == Some(true) && !always_raises(steps)
        };
        let is_guard = usize::from(handlers.iter().any(goes_on));
        self.guards += is_guard;
        let (flow, possible) = self.watch(body);
        self.guards -= is_guard;

        self.undecided_branches += 1;
        for raised in possible {
            match self.handle(raised, handlers) {
                Flow::Raise(raised) => self.may_raise(raised),
                Flow::Leave(label) => _ = self.maybe_left.insert(label),
                Flow::Next => {}
            }
        }
        self.undecided_branches -= 1;

        match flow {
            // The body may also raise what the plan does not show.
            Flow::Next => {
                let unlikely = Vec::from_iter(handlers.iter().map(|(_, steps)| steps.as_slice()));
                self.either(vec![orelse], &unlikely, None)
            }
            Flow::Raise(raised) => self.handle(raised, handlers),
            leave => leave,
        }
    }

    fn handle(&mut self, raised: Raised, handlers: &'r Handlers) -> Flow {
        let answers = Vec::from_iter(handlers.iter().map(|(catches, _)| catches.exception(raised.exception)));
        let sure = answers.iter().position(|answer| *answer == Some(true));
        let possible = handlers
            .iter()
            .zip(&answers)
            .take(sure.map_or(usize::MAX, |index| index + 1))
            .filter(|(_, answer)| **answer != Some(false));
        let branches = Vec::from_iter(possible.map(|((_, steps), _)| steps.as_slice()));
        let loaded = self.process.loaded.len();
        self.handling.push(raised.clone());
        let flow = match (&branches[..], sure) {
            ([only], Some(_)) => self.block(only),
            _ => self.either(branches, &[], sure.is_none().then(|| raised.clone())),
        };
        self.handling.pop();
        match flow {
            Flow::Raise(later) => Flow::Raise(later.after(raised)),
            flow => {
                if self.process.loaded.len() > loaded {
                    self.replaced.extend(raised.failures.iter().filter_map(|failure| failure.file));
                }
                self.survive(raised.failures);
                flow
            }
        }
    }

    /// Runs every branch. No known fault leads to the `unlikely` ones, so theirs do not count. `uncaught` is
    /// a further outcome, which has no steps.
    pub(super) fn either(
        &mut self,
        branches: Vec<&'r [Step]>,
        unlikely: &[&'r [Step]],
        uncaught: Option<Raised>,
    ) -> Flow {
        let (mut labels, mut goes_on) = (Vec::new(), false);
        let (mut raised, mut possible) = (Vec::from_iter(uncaught.clone()), Vec::from_iter(uncaught));
        self.undecided_branches += 1;
        for (index, steps) in branches.iter().chain(unlikely).enumerate() {
            let earlier_loads = self.failed_loads.len();
            let (flow, mut own) = self.watch(steps);
            match flow {
                Flow::Next => goes_on = true,
                Flow::Leave(label) => labels.push(label),
                Flow::Raise(each) => {
                    own.push(each.clone());
                    raised.push(each);
                }
            }
            own.retain(|each| index < branches.len() && self.is_own_reason(each, earlier_loads));
            possible.extend(own);
        }
        self.undecided_branches -= 1;
        if !goes_on && labels.is_empty() {
            let exceptions = raised.iter().map(|each| each.exception);
            let exception = exceptions.reduce(|a, b| if a == b { a } else { Exception::Unknown });
            let telling = raised.iter().position(|each| !each.failures.is_empty()).unwrap_or(0);
            return exception.map_or(Flow::Next, |exception| {
                Flow::Raise(Raised { exception, ..raised.swap_remove(telling) })
            });
        }
        possible.into_iter().for_each(|each| self.may_raise_under_condition(each));
        self.survive(raised.into_iter().flat_map(|each| each.failures));
        let last = labels.last().copied().filter(|_| !goes_on);
        self.maybe_left.extend(labels.into_iter().filter(|label| Some(*label) != last));
        last.map_or(Flow::Next, Flow::Leave)
    }

    pub(super) fn scope(&mut self, label: ScopeLabel, steps: &'r [Step]) -> Flow {
        let earlier_loads = self.failed_loads.len();
        let flow = self.block(steps);
        match (flow, self.maybe_left.remove(&label)) {
            (Flow::Leave(target), _) if target == label => {}
            (flow, false) => return flow,
            (Flow::Leave(target), true) => _ = self.maybe_left.insert(target),
            (Flow::Raise(raised), true) => {
                self.survive(raised.failures.clone());
                if self.is_own_reason(&raised, earlier_loads) {
                    self.may_raise_under_condition(raised);
                }
            }
            (Flow::Next, true) => {}
        }
        Flow::Next
    }

    /// A `raise` under a condition is seldom about a load that failed before that condition. It is taken to
    /// be where the package is nothing without the library or declares the module, and the class fits.
    fn is_own_reason(&self, raised: &Raised, earlier_loads: usize) -> bool {
        let earlier = &self.failed_loads[..earlier_loads.min(self.failed_loads.len())];
        let is_later = |failure: &Rc<Failure>| !earlier.iter().any(|each| Rc::ptr_eq(each, failure));
        let is_vital = |failure: &Rc<Failure>| {
            is_main_failure(&self.process, failure)
                || self.process.context.is_for_declared_module(&failure.errors[0])
        };
        !raised.is_inferred
            || raised.failures.iter().any(is_later)
            || (raised.exception != Exception::Other && raised.failures.iter().any(is_vital))
    }

    /// What a sound installation lacks too is what the condition tests for: a module that is not declared, a
    /// name of some releases, or the driver.
    fn may_raise_under_condition(&mut self, raised: Raised) {
        let is_tested_for = |error: &LoadError| match error {
            LoadError::Module { .. } => !self.process.context.is_for_declared_module(error),
            LoadError::Unbound { .. } => true,
            other => other.is_about_driver(),
        };
        if raised.failures.first().is_some_and(|first| !first.errors.iter().all(is_tested_for)) {
            self.may_raise(raised);
        }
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
            (self.modules, self.is_inferred) = (earlier.modules, earlier.is_inferred);
        }
        self.failures.splice(..0, first);
        self.failures.truncate(MOST_ALTERNATIVES);
        self
    }
}
