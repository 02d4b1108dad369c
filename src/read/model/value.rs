//! The values in a table's cells, and their types.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::{Choice, Pattern, first_few, quote};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Value {
    Absent,
    Bool(bool),
    Integer(i64),
    Text(String),
    List(Vec<Value>),
}

#[apply(choice)]
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ParamType")]
pub enum Type {
    #[serde(alias = "bool")]
    Boolean,
    #[serde(alias = "int")]
    Integer,
    String,
    // Dotted numbers, which compare by those numbers. A doc comment would go into the schema.
    Version,
    Integers,
    Strings,
}

impl Type {
    pub fn item(self) -> Option<Self> {
        match self {
            Self::Integers => Some(Self::Integer),
            Self::Strings => Some(Self::String),
            _ => None,
        }
    }
}

impl Value {
    /// A list's items, or a single value as a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Absent => &[],
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Whether it matches, or for a list, some item does.
    pub fn has_match(&self, glob: &Pattern) -> bool {
        self.items().iter().filter_map(Self::text).any(|text| glob.matches(text))
    }

    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(version_numbers(a)?.cmp(&version_numbers(b)?)),
            _ => None,
        }
    }
}

pub fn version_numbers(text: &str) -> Option<Vec<u64>> {
    let mut numbers = text.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some(numbers)
}

/// `GLIBC_2.28` is of the family `GLIBC`, and has the number `2.28`.
pub fn split_version(version: &str) -> (&str, Option<&str>) {
    match version.rsplit_once('_') {
        // Packed relocations ask for this marker, which has no number of its own.
        _ if version == "GLIBC_ABI_DT_RELR" => ("GLIBC", Some("2.36")),
        Some((family, number)) if version_numbers(number).is_some() => (family, Some(number)),
        _ => (version, None),
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN_ITEMS: usize = 12;
        match self {
            Self::Absent => formatter.write_str("unknown"),
            Self::Bool(flag) => write!(formatter, "{flag}"),
            Self::Integer(number) => write!(formatter, "{number}"),
            Self::Text(text) => formatter.write_str(text),
            Self::List(items) if items.is_empty() => formatter.write_str("none"),
            Self::List(items) => formatter.write_str(&first_few(&texts(items), SHOWN_ITEMS)),
        }
    }
}

/// What a column's function can return.
pub trait Cell {
    const TYPE: Type;
    const CHOICES: &[&str] = &[];
    const IS_SHELL_WORDS: bool = false;

    fn into_value(self) -> Value;
}

macro_rules! cell {
    ($type:ty, $kind:ident, $convert:expr) => {
        impl Cell for $type {
            const TYPE: Type = Type::$kind;

            fn into_value(self) -> Value {
                $convert(self)
            }
        }
    };
}
pub(super) use cell;

cell!(bool, Boolean, Value::Bool);
cell!(u64, Integer, |number| Value::Integer(i64::try_from(number).unwrap_or(i64::MAX)));
cell!(u32, Integer, |number| u64::from(number).into_value());
cell!(usize, Integer, |number| (number as u64).into_value());
cell!(String, String, Value::Text);
cell!(&str, String, |text| Value::Text(String::from(text)));
cell!(Dotted, Version, |Dotted(text)| Value::Text(text));

/// Text of dotted numbers.
pub struct Dotted(pub String);

/// Names that follow each other in a command.
pub struct Operands(pub Vec<String>);

impl Cell for Operands {
    const TYPE: Type = Type::String;
    const IS_SHELL_WORDS: bool = true;

    fn into_value(self) -> Value {
        Value::Text(quote::command(self.0.iter().map(|name| quote::operand(name))))
    }
}

/// Options for a command, none of which comes from an input.
pub struct ShellWords(pub Vec<String>);

impl Cell for ShellWords {
    const TYPE: Type = Type::String;
    const IS_SHELL_WORDS: bool = true;

    fn into_value(self) -> Value {
        Value::Text(quote::command(self.0))
    }
}

impl<C: Choice> Cell for C {
    const TYPE: Type = Type::String;
    const CHOICES: &[&str] = C::VARIANTS;

    fn into_value(self) -> Value {
        self.name().into_value()
    }
}

impl<C: Cell> Cell for Option<C> {
    const TYPE: Type = C::TYPE;
    const CHOICES: &[&str] = C::CHOICES;

    fn into_value(self) -> Value {
        self.map_or(Value::Absent, C::into_value)
    }
}

impl<C: Cell> Cell for Vec<C> {
    const TYPE: Type = match C::TYPE {
        Type::Integer => Type::Integers,
        Type::String => Type::Strings,
        _ => panic!("a list holds integers or strings"),
    };

    fn into_value(self) -> Value {
        Value::List(self.into_iter().map(C::into_value).collect())
    }
}

impl<C: Cell> Cell for BTreeSet<C> {
    const TYPE: Type = Vec::<C>::TYPE;

    fn into_value(self) -> Value {
        Vec::from_iter(self).into_value()
    }
}

/// A list for a column, of anything that prints.
pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
