//! A TOML value that remembers where it was written, for the parts of a rule that have no fixed shape.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

use crate::read::model::{Type, Value, version_numbers};
use crate::support::{Choice, Document, UsageError};

#[derive(Clone)]
pub enum TomlNode {
    Scalar(Value),
    List(Vec<Spanned<TomlNode>>),
    Table(Vec<(Spanned<String>, Spanned<TomlNode>)>),
}

pub type Entries = [(Spanned<String>, Spanned<TomlNode>)];

pub fn entries<'a>(document: &Document, node: &'a Spanned<TomlNode>) -> Result<&'a Entries, UsageError> {
    match node.get_ref() {
        TomlNode::Table(entries) => Ok(entries),
        _ => document.refuse(node.span(), "expected a table"),
    }
}

pub fn lookup<'a>(entries: &'a Entries, name: &str) -> Option<&'a Spanned<TomlNode>> {
    entries.iter().find(|(key, _)| key.get_ref() == name).map(|(_, value)| value)
}

pub fn refuse_other_keys(document: &Document, entries: &Entries, known: &[&str]) -> Result<(), UsageError> {
    let other = entries.iter().map(|(key, _)| key).find(|key| !known.contains(&key.get_ref().as_str()));
    other.map_or(Ok(()), |key| Err(document.unknown(key.span(), "key", key.get_ref(), known.iter().copied())))
}

pub fn text<'a>(document: &Document, node: &'a Spanned<TomlNode>) -> Result<&'a str, UsageError> {
    match node.get_ref() {
        TomlNode::Scalar(Value::Text(text)) => Ok(text),
        _ => document.refuse(node.span(), "expected a string"),
    }
}

/// A list's items, or one item as a list of one.
pub fn items(node: &Spanned<TomlNode>) -> &[Spanned<TomlNode>] {
    match node.get_ref() {
        TomlNode::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

/// The value of a node that must have this type and, where there are `choices`, be one of them.
pub fn typed(
    document: &Document,
    node: &Spanned<TomlNode>,
    kind: Type,
    choices: &[&str],
) -> Result<Value, UsageError> {
    if let Some(item) = kind.item() {
        return items(node)
            .iter()
            .map(|node| typed(document, node, item, choices))
            .collect::<Result<_, _>>()
            .map(Value::List);
    }
    match (kind, node.get_ref()) {
        (Type::String, TomlNode::Scalar(Value::Text(text)))
            if !choices.is_empty() && !choices.contains(&text.as_str()) =>
        {
            let message = format!("`{text}` is not one of {}", choices.join(", "));
            Err(document.usage_error(node.span(), message).suggest(text, choices.iter().copied()))
        }
        (Type::Version, TomlNode::Scalar(value @ Value::Text(text))) if version_numbers(text).is_some() => {
            Ok(value.clone())
        }
        (Type::String, TomlNode::Scalar(value @ Value::Text(_)))
        | (Type::Integer, TomlNode::Scalar(value @ Value::Integer(_)))
        | (Type::Boolean, TomlNode::Scalar(value @ Value::Bool(_))) => Ok(value.clone()),
        _ => document.refuse(node.span(), format!("expected a value of type {}", kind.name())),
    }
}

impl<'de> Deserialize<'de> for TomlNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

impl schemars::JsonSchema for TomlNode {
    fn schema_name() -> Cow<'static, str> {
        "Node".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["object", "array", "string", "integer", "boolean"] })
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = TomlNode;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string, an integer, a boolean, a list or a table")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<TomlNode, E> {
        Ok(TomlNode::Scalar(Value::Bool(flag)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<TomlNode, E> {
        Ok(TomlNode::Scalar(Value::Integer(number)))
    }

    fn visit_str<E>(self, text: &str) -> Result<TomlNode, E> {
        Ok(TomlNode::Scalar(Value::Text(text.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<TomlNode, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(TomlNode::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<TomlNode, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(TomlNode::Table)
    }
}
