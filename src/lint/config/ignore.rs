//! Findings that the user has accepted.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::read::model::Finding;
use crate::support::Pattern;

/// Written as a rule id, or as a table.
#[derive(Clone)]
pub struct Ignore(pub IgnoreTable);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreTable {
    /// The rule's id.
    pub rule: String,
    /// Only in wheels that match this glob.
    wheel: Option<Pattern>,
    /// Only in files that match this glob.
    file: Option<Pattern>,
    /// Only for the entry, library or symbol that matches this glob.
    subject: Option<Pattern>,
    /// Why the finding is acceptable.
    reason: String,
}

impl Ignore {
    /// The globs for the file and the subject.
    pub(super) fn globs(&self) -> Vec<&Pattern> {
        self.0.file.iter().chain(&self.0.subject).collect()
    }

    pub fn matches(&self, finding: &Finding, rule: &str, subject: &str) -> bool {
        let Self(table) = self;
        table.rule == rule
            && table.wheel.as_ref().is_none_or(|wheel| wheel.matches_path(&finding.input))
            && table
                .file
                .as_ref()
                .is_none_or(|glob| finding.file.as_ref().is_some_and(|file| glob.matches_path(file)))
            && table.subject.as_ref().is_none_or(|glob| glob.matches(subject))
    }
}

impl fmt::Display for Ignore {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self(table) = self;
        formatter.write_str(&table.rule)?;
        let scopes = [("wheel", &table.wheel), ("file", &table.file), ("subject", &table.subject)];
        let mut scopes = scopes.into_iter().filter_map(|(key, glob)| Some((key, glob.as_ref()?.as_str())));
        scopes.try_for_each(|(key, glob)| write!(formatter, " with {key} `{glob}`"))
    }
}

impl FromStr for Ignore {
    type Err = Infallible;

    fn from_str(rule: &str) -> Result<Self, Infallible> {
        Ok(Self(IgnoreTable {
            rule: rule.into(),
            wheel: None,
            file: None,
            subject: None,
            reason: String::new(),
        }))
    }
}

impl<'de> Deserialize<'de> for Ignore {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IgnoreVisitor)
    }
}

struct IgnoreVisitor;

impl<'de> Visitor<'de> for IgnoreVisitor {
    type Value = Ignore;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a rule id, or a table with `rule` and `reason`")
    }

    fn visit_str<E: Error>(self, rule: &str) -> Result<Ignore, E> {
        rule.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Ignore, A::Error> {
        let table = IgnoreTable::deserialize(MapAccessDeserializer::new(table))?;
        if table.reason.trim().is_empty() {
            Err(Error::custom("the `reason` is empty"))
        } else {
            Ok(Ignore(table))
        }
    }
}

impl JsonSchema for Ignore {
    fn schema_name() -> Cow<'static, str> {
        "Ignore".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<IgnoreTable>()] })
    }
}
