//! One TOML table whose keys belong to several structs.

use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::file::Document;
use super::usage_error::UsageError;

pub struct TomlTable<'a> {
    document: &'a Document,
    /// The keys that nothing has taken yet.
    table: Spanned<DeTable<'a>>,
    known_keys: Vec<String>,
}

impl<'a> TomlTable<'a> {
    pub fn root(document: &'a Document) -> Result<Self, UsageError> {
        Self::new(document, document.root()?)
    }

    /// The table `[tool.NAME]` of a `pyproject.toml`, if it is there.
    pub fn of_tool(document: &'a Document, name: &str) -> Result<Option<Self>, UsageError> {
        let root = document.root()?;
        let tools = root.get_ref().get("tool").and_then(|tools| tools.get_ref().as_table());
        tools.and_then(|tools| tools.get(name)).map(|tool| Self::of_value(document, tool)).transpose()
    }

    fn of_value(document: &'a Document, value: &Spanned<DeValue<'a>>) -> Result<Self, UsageError> {
        let table = value
            .get_ref()
            .as_table()
            .ok_or_else(|| document.usage_error(value.span(), "expected a table"))?;
        Self::new(document, Spanned::new(value.span(), table.clone()))
    }

    fn new(document: &'a Document, mut table: Spanned<DeTable<'a>>) -> Result<Self, UsageError> {
        document.hyphenate_keys(table.get_mut(), &[])?;
        Ok(Self { document, table, known_keys: Vec::new() })
    }

    /// Where each table of a list starts in the text.
    pub fn starts_of(&self, key: &str) -> Vec<usize> {
        let Some(value) = self.table.get_ref().get(key) else { return Vec::new() };
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| item.span().start).collect(),
            _ => vec![value.span().start],
        }
    }

    pub fn start(&self) -> usize {
        self.table.span().start
    }

    /// Parses the keys that are fields of `T`, and leaves the rest.
    pub fn take<T: DeserializeOwned + JsonSchema>(&mut self) -> Result<T, UsageError> {
        let schema = schema_for!(T);
        let fields = schema.get("properties").and_then(|fields| fields.as_object());
        let mut own = DeTable::new();
        for key in fields.into_iter().flat_map(|fields| fields.keys()) {
            if let Some((key, value)) = self.table.get_mut().remove_entry(key.as_str()) {
                own.insert(key, value);
            }
            self.known_keys.push(key.clone());
        }
        self.document.deserialize(Spanned::new(self.table.span(), own))
    }

    /// A list of tables. A single table counts as a list of one.
    pub fn take_sections(&mut self, key: &str) -> Result<Vec<Self>, UsageError> {
        self.known_keys.push(key.into());
        let Some(value) = self.table.get_mut().remove(key) else { return Ok(Vec::new()) };
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| Self::of_value(self.document, item)).collect(),
            _ => Ok(vec![Self::of_value(self.document, &value)?]),
        }
    }

    /// Refuses a key that nothing took.
    pub fn finish(self) -> Result<(), UsageError> {
        let Some(key) = self.table.get_ref().keys().next() else { return Ok(()) };
        Err(self.document.unknown(
            key.span(),
            "key",
            key.get_ref(),
            self.known_keys.iter().map(String::as_str),
        ))
    }
}
