//! A value of a rule that a config can set.

use super::node;
use super::syntax::{ParamSyntax, ParamType};
use crate::model::{Type, Value};
use crate::support::{Document, UsageError};

pub struct Param {
    pub name: String,
    pub kind: Type,
    pub default: Value,
}

impl Param {
    pub fn load(document: &Document, name: &str, syntax: &ParamSyntax) -> Result<Self, UsageError> {
        let kind = match syntax.kind {
            ParamType::Boolean => Type::Bool,
            ParamType::Integer => Type::Integer,
            ParamType::String => Type::Text,
            ParamType::Version => Type::Version,
            ParamType::Integers => Type::Integers,
            ParamType::Strings => Type::Texts,
        };
        let default = syntax
            .default
            .as_ref()
            .map_or(Ok(Value::Absent), |node| node::typed(document, node, kind, &[]))?;
        Ok(Self { name: name.into(), kind, default })
    }
}
