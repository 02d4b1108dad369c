//! The values in a table's cells, and their types.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Absent,
    Bool(bool),
    Integer(i64),
    Text(String),
    List(Vec<Value>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Bool,
    Integer,
    Text,
    /// Text of dotted numbers, ordered by those numbers.
    Version,
    Integers,
    Texts,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "boolean",
            Self::Integer => "integer",
            Self::Text => "string",
            Self::Version => "version",
            Self::Integers => "integers",
            Self::Texts => "strings",
        }
    }

    pub fn item(self) -> Option<Self> {
        match self {
            Self::Integers => Some(Self::Integer),
            Self::Texts => Some(Self::Text),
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

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN_ITEMS: usize = 12;
        match self {
            Self::Absent => formatter.write_str("unknown"),
            Self::Bool(flag) => write!(formatter, "{flag}"),
            Self::Integer(number) => write!(formatter, "{number}"),
            Self::Text(text) => formatter.write_str(text),
            Self::List(items) if items.is_empty() => formatter.write_str("none"),
            Self::List(items) => {
                let shown: Vec<_> = items.iter().take(SHOWN_ITEMS).map(Self::to_string).collect();
                formatter.write_str(&shown.join(", "))?;
                match items.len() - shown.len() {
                    0 => Ok(()),
                    more => write!(formatter, " and {more} more"),
                }
            }
        }
    }
}

macro_rules! value_from {
    ($($type:ty: |$input:ident| $value:expr;)*) => {
        $(impl From<$type> for Value {
            fn from($input: $type) -> Self {
                $value
            }
        })*
    };
}

value_from! {
    bool: |flag| Self::Bool(flag);
    u32: |number| Self::Integer(number.into());
    u64: |number| Self::Integer(number.try_into().unwrap_or(i64::MAX));
    usize: |number| (number as u64).into();
    i64: |number| Self::Integer(number);
    &str: |text| Self::Text(text.into());
    &String: |text| Self::Text(text.clone());
    String: |text| Self::Text(text);
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Self>> From<BTreeSet<T>> for Value {
    fn from(items: BTreeSet<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
