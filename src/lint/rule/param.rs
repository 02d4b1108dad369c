//! A value of a rule that a config can set.

use super::node;
use super::syntax::ParamSyntax;
use crate::read::model::{Type, Value};
use crate::support::{Document, UsageError};

pub struct Param {
    pub name: String,
    pub kind: Type,
    pub default: Value,
}

impl Param {
    pub fn load(document: &Document, name: &str, syntax: &ParamSyntax) -> Result<Self, UsageError> {
        let (kind, default) = (syntax.kind, syntax.default.as_ref());
        let default = default.map_or(Ok(Value::Absent), |node| node::typed(document, node, kind, &[]))?;
        Ok(Self { name: name.into(), kind, default })
    }
}
