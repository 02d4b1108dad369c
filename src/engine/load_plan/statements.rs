//! Evaluates statements. Each function says whether the next statement may run.

use super::evaluator::{Evaluator, Frame};
use super::steps::{Catches, DEEPEST, Exception, Step};
use super::value::PyValue;
use crate::read::python::syntax::{Block, Expression, Handler, Name, Namespacing, Statement};

/// The context managers that are known to let every exception pass.
const TRANSPARENT: [&str; 4] =
    ["open", "warnings.catch_warnings", "contextlib.nullcontext", "contextlib.ExitStack"];

fn exception(class: &PyValue) -> Exception {
    if let PyValue::Outside(name) = class { Exception::named(name) } else { Exception::Unknown }
}

fn catches(classes: &[PyValue]) -> Catches {
    let is_base = |class: &PyValue| match class {
        PyValue::Outside(name) => ["Exception", "BaseException"].contains(&&**name),
        _ => false,
    };
    if classes.iter().any(is_base) {
        Catches::All
    } else {
        Catches::Only(classes.iter().map(exception).collect())
    }
}

impl Evaluator<'_> {
    pub fn block(&mut self, frame: &mut Frame, block: &[Statement]) -> bool {
        if self.depth > DEEPEST {
            frame.load_unknown(frame.owner);
            self.namespaces[frame.module].namespacing = Namespacing::Computed;
            return true;
        }
        self.depth += 1;
        let goes_on = block.iter().all(|statement| self.statement(frame, statement));
        self.depth -= 1;
        goes_on
    }

    fn statement(&mut self, frame: &mut Frame, statement: &Statement) -> bool {
        self.spend(frame, 1);
        let last = match statement {
            Statement::Import { module, alias } => {
                self.import_as(frame, module, alias.as_ref());
                return true;
            }
            Statement::ImportFrom { module, level, names } => {
                self.import_from(frame, module, *level, names);
                return true;
            }
            Statement::Assign(names, value) => {
                let value = self.expression(frame, value);
                names.iter().for_each(|name| self.bind(frame, name, value.clone()));
                return true;
            }
            Statement::If(arms) => return self.conditional(frame, arms),
            Statement::Try { body, handlers, orelse } => return self.attempt(frame, body, handlers, orelse),
            Statement::With(manager, body) => return self.with(frame, manager, body),
            Statement::Loop { target, items, body, orelse } => {
                return self.repeat(frame, (target, items), body, orelse);
            }
            Statement::Return(value) => {
                let value = self.expression(frame, value);
                frame.returned = Some(frame.returned.iter().fold(value, PyValue::either));
                Step::Leave(frame.exits[0])
            }
            Statement::Break => Step::Leave(frame.exits[1]),
            Statement::Continue => Step::Leave(frame.exits[2]),
            Statement::Raise(class) => {
                Step::Raise(class.as_ref().map(|class| exception(&self.expression(frame, class))))
            }
        };
        frame.steps.push(last);
        false
    }

    fn conditional(&mut self, frame: &mut Frame, arms: &[(Expression, Block)]) -> bool {
        let mut branches = Vec::new();
        for (test, body) in arms {
            let holds = match branches.is_empty() {
                true => self.expression(frame, test).truth(),
                false => self.maybe(frame, test).truth(),
            };
            match holds {
                Some(false) => continue,
                Some(true) if branches.is_empty() => return self.block(frame, body),
                _ => branches.push(self.branch(frame, |this, frame| this.block(frame, body))),
            }
            if holds.is_some() {
                return self.either(frame, branches);
            }
        }
        branches.push(self.branch(frame, |_, _| true));
        self.either(frame, branches)
    }

    fn attempt(
        &mut self,
        frame: &mut Frame,
        body: &[Statement],
        handlers: &[Handler],
        orelse: &[Statement],
    ) -> bool {
        let mut else_steps = Vec::new();
        let mut tried = self.branch(frame, |this, frame| {
            this.block(frame, body) && {
                let before = std::mem::take(&mut frame.steps);
                let goes_on = this.block(frame, orelse);
                else_steps = std::mem::replace(&mut frame.steps, before);
                goes_on
            }
        });
        // Other statements may raise what the source does not show, so that any handler may be the one.
        let is_plain = body.len() == 1
            || body
                .iter()
                .all(|each| matches!(each, Statement::Import { .. } | Statement::ImportFrom { .. }));
        let mut classes = Vec::new();
        self.spend(frame, handlers.len());
        for handler in handlers {
            let named = handler
                .classes
                .as_ref()
                .map_or(Catches::All, |classes| catches(self.expression(frame, classes).items()));
            classes.push(match named {
                Catches::Only(named) if !is_plain => {
                    Catches::Only([named, vec![Exception::Unknown]].concat())
                }
                named => named,
            });
        }
        // The body's names are forgotten once for all handlers, or the work would be their product.
        let mut handled = Vec::new();
        let any_handler = self.branch(frame, |this, frame| {
            this.forget(frame, &tried.bound);
            for handler in handlers {
                handled.push(this.branch(frame, |this, frame| this.block(frame, &handler.body)));
            }
            this.merge(frame, &Vec::from_iter(&handled))
        });
        let outcomes = if handlers.is_empty() { vec![&tried] } else { vec![&any_handler, &tried] };
        let goes_on = self.merge(frame, &outcomes);
        let handlers = Vec::from_iter(classes.into_iter().zip(handled.into_iter().map(|each| each.steps)));
        if !tried.steps.is_empty()
            || !else_steps.is_empty()
            || handlers.iter().any(|(_, steps)| !steps.is_empty())
        {
            frame.steps.push(Step::Try {
                body: std::mem::take(&mut tried.steps),
                handlers,
                orelse: else_steps,
            });
        }
        goes_on
    }

    fn with(&mut self, frame: &mut Frame, manager: &Expression, body: &[Statement]) -> bool {
        let (callee, arguments) = match manager {
            Expression::Call(call) => (self.maybe(frame, &call.callee), &call.arguments[..]),
            _ => (PyValue::Unknown, &[][..]),
        };
        let classes = match callee {
            PyValue::Outside(name) if TRANSPARENT.contains(&&*name) => return self.block(frame, body),
            PyValue::Outside(name) if &*name == "contextlib.suppress" => {
                catches(&Vec::from_iter(arguments.iter().map(|class| self.expression(frame, class))))
            }
            _ => Catches::Only(vec![Exception::Unknown]),
        };
        self.expression(frame, manager);
        let tried = self.branch(frame, |this, frame| this.block(frame, body));
        self.forget(frame, &tried.bound);
        if !tried.steps.is_empty() {
            frame.steps.push(Step::Try {
                body: tried.steps,
                handlers: vec![(classes, Vec::new())],
                orelse: Vec::new(),
            });
        }
        true
    }

    /// Unrolls a loop over known items. Any other loop may run once, or not at all.
    fn repeat(
        &mut self,
        frame: &mut Frame,
        (target, items): (&Name, &Expression),
        body: &[Statement],
        orelse: &[Statement],
    ) -> bool {
        let items = self.expression(frame, items);
        let (outer, end) = (frame.exits, self.label());
        let round = |this: &mut Self, frame: &mut Frame, item: PyValue| {
            frame.exits = [outer[0], end, this.label()];
            this.bind(frame, target, item);
            let (start, next) = (frame.steps.len(), frame.exits[2]);
            this.block(frame, body);
            let steps = frame.steps.split_off(start);
            frame.steps.extend((!steps.is_empty()).then_some(Step::Scope(next, steps)));
            true
        };
        let whole = self.branch(frame, |this, frame| {
            let mut known = if let PyValue::Sequence(items) = &items { Some(&items[..]) } else { None };
            while let Some([item, rest @ ..]) = known.filter(|_| this.fuel(frame) > 0) {
                round(this, frame, item.clone());
                known = Some(rest);
            }
            if known.is_none_or(|rest| !rest.is_empty()) {
                let branches = vec![
                    this.branch(frame, |this, frame| round(this, frame, PyValue::Unknown)),
                    this.branch(frame, |_, _| true),
                ];
                this.either(frame, branches);
            }
            frame.exits = outer;
            this.block(frame, orelse)
        });
        self.forget(frame, &whole.bound);
        frame.steps.extend((!whole.steps.is_empty()).then_some(Step::Scope(end, whole.steps)));
        true
    }
}
