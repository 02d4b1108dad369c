//! Evaluates expressions.

use super::evaluator::{Evaluator, Frame};
use super::value::PyValue;
use crate::read::python::syntax::{CmpOp, Expression, Name};

impl Evaluator<'_> {
    pub fn expression(&mut self, frame: &mut Frame, expression: &Expression) -> PyValue {
        self.spend(frame, 1);
        let mut pair =
            |operands: &[Expression; 2]| operands.each_ref().map(|each| self.expression(frame, each));
        match expression {
            Expression::Unknown | Expression::Starred(_) => PyValue::Unknown,
            Expression::UnknownLoad => {
                frame.load_unknown(frame.owner);
                PyValue::Unknown
            }
            Expression::UnknownLoader => PyValue::UnknownLoader(frame.owner),
            Expression::None => PyValue::None,
            Expression::Bool(flag) => PyValue::Bool(*flag),
            Expression::Integer(number) => PyValue::Integer(*number),
            Expression::Text(text) => PyValue::text(text),
            Expression::Name(name) => {
                self.lookup(frame, name).unwrap_or_else(|| PyValue::Outside(name.as_str().into()))
            }
            Expression::IsUnbound(name) => {
                let may_be_builtin = !name.contains('_') && name.contains(char::is_lowercase);
                (!may_be_builtin && self.lookup(frame, name).is_none()).then_some(true).into()
            }
            Expression::Function(name, function) => {
                PyValue::Function(frame.module, name.clone(), function.clone())
            }
            Expression::Attribute(object, name) => {
                let object = self.expression(frame, object);
                self.get_attribute(frame, &object, name)
            }
            Expression::Call(call) => self.call(frame, call),
            Expression::Sequence(items) => {
                PyValue::sequence(items.iter().map(|item| self.expression(frame, item)))
            }
            Expression::Join(parts) => parts
                .iter()
                .map(|part| self.expression(frame, part))
                .reduce(PyValue::join)
                .unwrap_or(PyValue::Unknown),
            Expression::Divide(operands) => {
                let [folder, name] = pair(operands);
                folder.join_path(&name)
            }
            // Of all flags, only this one matters.
            Expression::BitOr(operands) => {
                pair(operands).into_iter().find(PyValue::is_rtld_global).unwrap_or(PyValue::Unknown)
            }
            Expression::Index(operands) | Expression::Prefix(operands) => {
                let [whole, index] = pair(operands);
                whole.index(&index, matches!(expression, Expression::Prefix(_))).unwrap_or(PyValue::Unknown)
            }
            Expression::Compare(operator, operands) => match (pair(operands), operator) {
                ([PyValue::Text(name), PyValue::Outside(all)], CmpOp::In | CmpOp::NotIn)
                    if &*all == "os.environ" =>
                {
                    self.builtins
                        .variable(&name)
                        .map(|value| value.is_some() == (*operator == CmpOp::In))
                        .into()
                }
                ([left, right], _) => left.compare(*operator, &right).into(),
            },
            Expression::Not(operand) => self.expression(frame, operand).truth().map(|holds| !holds).into(),
            Expression::And(operands) => self.short_circuit(frame, operands, false),
            Expression::Or(operands) => self.short_circuit(frame, operands, true),
            Expression::Conditional(parts) => match self.expression(frame, &parts[0]).truth() {
                Some(holds) => self.expression(frame, &parts[if holds { 1 } else { 2 }]),
                None => self.maybe(frame, &parts[1]).either(&self.maybe(frame, &parts[2])),
            },
            Expression::Bind(name, value) => {
                let value = self.expression(frame, value);
                self.bind(frame, name, value.clone());
                value
            }
        }
    }

    pub fn get_attribute(&mut self, frame: &mut Frame, object: &PyValue, name: &Name) -> PyValue {
        let lazy =
            if let PyValue::Module(id) = object { self.lazy_submodule(frame, *id, name) } else { None };
        lazy.unwrap_or_else(|| self.attribute(object, name))
    }

    pub fn attribute(&self, object: &PyValue, name: &Name) -> PyValue {
        let PyValue::Module(id) = *object else { return self.builtins.attribute(object, name) };
        if name == "__dict__" {
            return object.clone();
        }
        let submodule = || {
            self.by_name
                .get(&*format!("{}.{name}", self.modules[id].name))
                .copied()
                .flatten()
                .map(PyValue::Module)
        };
        self.namespaces[id].names.get(name).cloned().or_else(submodule).unwrap_or(PyValue::Unknown)
    }

    /// Evaluates an expression that Python may not come to.
    pub fn maybe(&mut self, frame: &mut Frame, expression: &Expression) -> PyValue {
        let mut value = PyValue::Unknown;
        let evaluated = self.branch(frame, |this, frame| {
            value = this.expression(frame, expression);
            true
        });
        let skipped = self.branch(frame, |_, _| true);
        self.either(frame, vec![evaluated, skipped]);
        value
    }

    /// `and` ends at a false operand, and `or` at a true one. After an unknown one, only that truth is known.
    fn short_circuit(&mut self, frame: &mut Frame, operands: &[Expression], ends_at: bool) -> PyValue {
        let (mut is_certain, mut value) = (true, PyValue::Unknown);
        for operand in operands {
            is_certain &= value.truth().is_some() || std::ptr::eq(operand, &operands[0]);
            value = if is_certain { self.expression(frame, operand) } else { self.maybe(frame, operand) };
            if value.truth() == Some(ends_at) {
                return if is_certain { value } else { PyValue::Bool(ends_at) };
            }
        }
        if is_certain { value } else { PyValue::Unknown }
    }
}
