//! Checks a rule's conditions and templates against the tables, so that evaluation cannot fail.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use strum::VariantNames;
use toml::Spanned;

use super::commands::quote_commands;
use super::condition::{Condition, Operand, Operator, Query, Quoting, Reference, Template, TemplatePart};
use super::node::{self, Entries, TomlNode, lookup};
use super::param::Param;
use crate::lint::table::{Column, TABLES, Table, TableScope};
use crate::read::model::{Type, Value};
use crate::support::{Choice, Document, NESTING, Pattern, Span, UsageError};

const NAMESPACES: [&str; 5] = ["it", "file", "input", "expect", "param"];
const CONNECTIVES: [&str; 5] = ["all", "any", "not", "some", "none"];

/// The columns that bare names refer to, and whether their row belongs to a file.
#[derive(Clone, Copy)]
pub struct Shape {
    pub columns: &'static [Column],
    pub has_file: bool,
}

impl From<&'static Table> for Shape {
    fn from(table: &'static Table) -> Self {
        Self { columns: &table.columns, has_file: table.scope == TableScope::File }
    }
}

#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    document: &'a Document,
    params: &'a [Param],
    /// The parameters that are used as globs, whose values must then be valid ones.
    glob_params: &'a RefCell<BTreeSet<usize>>,
    each: Shape,
    /// Set inside `some` and `none`.
    inner: Option<Shape>,
    depth: usize,
}

struct Typed {
    reference: Reference,
    kind: Type,
    choices: &'static [&'static str],
}

pub fn table_named(document: &Document, name: &str, span: Span) -> Result<&'static Table, UsageError> {
    let names = TABLES.iter().map(|table| table.name);
    Table::named(name).ok_or_else(|| document.unknown(span, "table", name, names))
}

pub fn column_named(
    document: &Document,
    all: &[Column],
    name: &str,
    span: Span,
) -> Result<usize, UsageError> {
    let names = || all.iter().map(|column| column.name);
    names().position(|each| each == name).ok_or_else(|| document.unknown(span, "column", name, names()))
}

pub fn param_named(document: &Document, all: &[Param], name: &str, span: Span) -> Result<usize, UsageError> {
    let names = || all.iter().map(|param| param.name.as_str());
    names().position(|each| each == name).ok_or_else(|| document.unknown(span, "parameter", name, names()))
}

impl<'a> Compiler<'a> {
    pub fn new(
        document: &'a Document,
        params: &'a [Param],
        glob_params: &'a RefCell<BTreeSet<usize>>,
        each: Shape,
    ) -> Self {
        Self { document, params, glob_params, each, inner: None, depth: 0 }
    }

    pub fn condition(&self, node: &Spanned<TomlNode>) -> Result<Condition, UsageError> {
        if self.depth >= NESTING {
            return self
                .document
                .refuse(node.span(), format!("conditions nest past the limit of {NESTING} levels"));
        }
        let deeper = Self { depth: self.depth + 1, ..*self };
        let entries = node::entries(self.document, node)?;
        entries
            .iter()
            .map(|(key, value)| deeper.entry(key, value))
            .collect::<Result<_, _>>()
            .map(Condition::all)
    }

    fn entry(&self, key: &Spanned<String>, value: &Spanned<TomlNode>) -> Result<Condition, UsageError> {
        let each =
            || node::items(value).iter().map(|item| self.condition(item)).collect::<Result<Vec<_>, _>>();
        match key.get_ref().as_str() {
            "all" => each().map(Condition::all),
            "any" if matches!(value.get_ref(), TomlNode::Table(_)) => {
                let entries = node::entries(self.document, value)?;
                let alone = |entry: &(_, _)| Spanned::new(0..0, TomlNode::Table(vec![entry.clone()]));
                entries
                    .iter()
                    .map(|entry| self.condition(&alone(entry)))
                    .collect::<Result<_, _>>()
                    .map(Condition::Any)
            }
            "any" => each().map(Condition::Any),
            "not" => Ok(Condition::Not(Box::new(self.condition(value)?))),
            "some" => Ok(Condition::Some(self.query(key, value, &[])?)),
            "none" => Ok(Condition::Not(Box::new(Condition::Some(self.query(key, value, &[])?)))),
            // Without `each`, it is a column of that name.
            "count" if names_a_table(value) => self.count(key, value),
            namespace if NAMESPACES.contains(&namespace) => {
                let tests = node::entries(self.document, value)?.iter().map(|(name, tests)| {
                    self.tests(&self.reference(namespace, name.get_ref(), name.span())?, tests)
                });
                tests.collect::<Result<_, _>>().map(Condition::all)
            }
            name => {
                let columns = self.inner.unwrap_or(self.each).columns;
                let words = columns.iter().map(|column| column.name).chain(CONNECTIVES).chain(NAMESPACES);
                let column = self
                    .column(columns, name, key.span(), Reference::Row)
                    .map_err(|usage_error| usage_error.suggest(name, words))?;
                self.tests(&column, value)
            }
        }
    }

    fn count(&self, key: &Spanned<String>, node: &Spanned<TomlNode>) -> Result<Condition, UsageError> {
        const COMPARISONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];
        let (query, mut tests) = (self.query(key, node, &COMPARISONS)?, Vec::new());
        for (name, operand) in node::entries(self.document, node)? {
            if let Ok(operator) = name.get_ref().parse() {
                let right = self.operand(Type::Integer, &[], operator, operand)?;
                tests.push(Condition::Count(query.clone(), operator, right));
            }
        }
        if tests.is_empty() {
            return self.document.refuse(key.span(), "`count` needs a comparison, such as `gt = 1`");
        }
        Ok(Condition::all(tests))
    }

    fn query(
        &self,
        key: &Spanned<String>,
        node: &Spanned<TomlNode>,
        further_keys: &[&str],
    ) -> Result<Rc<Query>, UsageError> {
        const KEYS: [&str; 3] = ["each", "within", "where"];
        let document = self.document;
        if self.inner.is_some() {
            return document.refuse(key.span(), "`some`, `none` and `count` cannot be nested");
        }
        let entries = node::entries(document, node)?;
        node::refuse_other_keys(document, entries, &[&KEYS, further_keys].concat())?;
        let name = lookup(entries, "each")
            .ok_or_else(|| document.usage_error(key.span(), "missing `each`, the table to search"))?;
        let table = table_named(document, node::text(document, name)?, name.span())?;
        let choices: &[&str] = if self.each.has_file { &["file", "input"] } else { &["input"] };
        let within = lookup(entries, "within")
            .map(|node| node::typed(document, node, Type::String, choices))
            .transpose()?;
        let whole_input = within.as_ref().and_then(Value::text).unwrap_or(choices[0]) == "input";
        let inner = Self { inner: Some(table.into()), ..*self };
        let condition =
            lookup(entries, "where").map_or(Ok(Condition::ALWAYS), |node| inner.condition(node))?;
        Ok(Rc::new(Query::new(table, whole_input, condition)))
    }

    fn column(
        &self,
        columns: &'static [Column],
        name: &str,
        span: Span,
        make: impl Fn(usize) -> Reference,
    ) -> Result<Typed, UsageError> {
        let index = column_named(self.document, columns, name, span)?;
        Ok(Typed { reference: make(index), kind: columns[index].kind, choices: columns[index].choices })
    }

    fn reference(&self, namespace: &str, name: &str, span: Span) -> Result<Typed, UsageError> {
        let only_row = |table: &'static Table, make: fn(usize) -> Reference| {
            self.column(&table.columns, name, span.clone(), make)
        };
        match namespace {
            "it" => self.column(self.each.columns, name, span.clone(), Reference::It),
            "file" if self.inner.unwrap_or(self.each).has_file => only_row(Table::file(), Reference::File),
            "file" => {
                self.document.refuse(span, "these rows belong to the whole input, so they have no `file`")
            }
            "input" => only_row(Table::input(), Reference::Input),
            "expect" => only_row(Table::expect(), Reference::Expect),
            "param" => {
                let index = param_named(self.document, self.params, name, span)?;
                Ok(Typed { reference: Reference::Param(index), kind: self.params[index].kind, choices: &[] })
            }
            _ => Err(self.document.unknown(span, "name", namespace, NAMESPACES)),
        }
    }

    fn dotted(&self, path: &str, span: Span) -> Result<Typed, UsageError> {
        let Some((namespace, name)) = path.split_once('.') else {
            return self.document.refuse(span, format!("`{path}` needs a prefix, as in `it.{path}`"));
        };
        self.reference(namespace, &name.replace('_', "-"), span)
    }

    fn tests(&self, left: &Typed, node: &Spanned<TomlNode>) -> Result<Condition, UsageError> {
        let operators = match node.get_ref() {
            TomlNode::List(_) => return self.test(left, Operator::In, node),
            TomlNode::Table(entries) if lookup(entries, "ref").is_none() && !entries.is_empty() => entries,
            _ => return self.test(left, Operator::Eq, node),
        };
        let test = |(name, operand): &(Spanned<String>, _)| {
            let known = Operator::VARIANTS.iter().copied();
            let unknown = |_| self.document.unknown(name.span(), "operator", name.get_ref(), known);
            self.test(left, name.get_ref().parse().map_err(unknown)?, operand)
        };
        operators.iter().map(test).collect::<Result<_, _>>().map(Condition::all)
    }

    fn test(
        &self,
        left: &Typed,
        operator: Operator,
        node: &Spanned<TomlNode>,
    ) -> Result<Condition, UsageError> {
        Ok(Condition::Test(left.reference, operator, self.operand(left.kind, left.choices, operator, node)?))
    }

    /// `kind` and `choices` are those of the value that it is compared with.
    fn operand(
        &self,
        kind: Type,
        choices: &[&str],
        operator: Operator,
        node: &Spanned<TomlNode>,
    ) -> Result<Operand, UsageError> {
        let wanted = match (operator, kind) {
            (Operator::Present, _) => Some(Type::Boolean),
            (Operator::Contains, list) => list.item(),
            (Operator::Eq | Operator::Ne, kind) => kind.item().is_none().then_some(kind),
            (Operator::Lt | Operator::Le | Operator::Gt | Operator::Ge, Type::Integer | Type::Version) => {
                Some(kind)
            }
            (Operator::In, Type::Integer) => Some(Type::Integers),
            (Operator::In | Operator::Glob, Type::String) | (Operator::Glob, Type::Strings) => {
                Some(Type::Strings)
            }
            _ => None,
        };
        let mismatch = || format!("this test does not apply to a value of type {}", kind.name());
        let wanted = wanted.ok_or_else(|| self.document.usage_error(node.span(), mismatch()))?;
        Ok(match node.get_ref() {
            TomlNode::Table(entries) => {
                Operand::Reference(self.operand_reference(entries, node, wanted, operator)?)
            }
            _ if operator == Operator::Glob => {
                Operand::Globs(globs(self.document, node, &node::typed(self.document, node, wanted, &[])?)?)
            }
            _ => Operand::Literal(node::typed(self.document, node, wanted, choices)?),
        })
    }

    fn operand_reference(
        &self,
        entries: &Entries,
        node: &Spanned<TomlNode>,
        wanted: Type,
        operator: Operator,
    ) -> Result<Reference, UsageError> {
        let Some(path) = lookup(entries, "ref").filter(|_| entries.len() == 1) else {
            return self.document.refuse(node.span(), "expected a value, or { ref = \"...\" }");
        };
        let found = self.dotted(node::text(self.document, path)?, path.span())?;
        if found.kind != wanted && Some(found.kind) != wanted.item() {
            let (wanted, found) = (wanted.name(), found.kind.name());
            let message = format!("expected a value of type {wanted}, and this is of type {found}");
            return self.document.refuse(path.span(), message);
        }
        if let (Operator::Glob, Reference::Param(index)) = (operator, found.reference) {
            self.glob_params.borrow_mut().insert(index);
        }
        Ok(found.reference)
    }

    /// A template whose commands the reader will copy.
    pub fn advice(&self, text: &Spanned<String>, query: Option<&Rc<Query>>) -> Result<Template, UsageError> {
        let is_quoted = |piece: &TemplatePart| match piece {
            TemplatePart::Value(Reference::It(column)) => self.each.columns[*column].is_shell_words,
            other => matches!(other, TemplatePart::Quoted(..)),
        };
        Ok(quote_commands(self.template(text, query)?, is_quoted))
    }

    /// `query` is what `{some.COLUMN}` draws on.
    pub fn template(
        &self,
        text: &Spanned<String>,
        query: Option<&Rc<Query>>,
    ) -> Result<Template, UsageError> {
        let line = text.get_ref().split_whitespace().collect::<Vec<_>>().join(" ");
        let mut pieces = Vec::new();
        let mut rest = line.as_str();
        while let Some(brace) = rest.find(['{', '}']) {
            let (before, from_brace) = rest.split_at(brace);
            if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
                pieces.push(TemplatePart::Text(rest[..=brace].into()));
                rest = &from_brace[2..];
                continue;
            }
            let Some((path, after)) = from_brace.strip_prefix('{').and_then(|open| open.split_once('}'))
            else {
                return self
                    .document
                    .refuse(text.span(), "unmatched brace; write {{ or }} for a literal one");
            };
            let written =
                self.document.text().get(text.span()).and_then(|source| source.find(&format!("{{{path}}}")));
            let span = written
                .map_or(text.span(), |at| text.span().start + at..text.span().start + at + path.len() + 2);
            pieces.push(TemplatePart::Text(before.into()));
            let value = |path| self.dotted(path, span.clone()).map(|typed| typed.reference);
            pieces.push(match (path.strip_prefix("some."), query, path.split_once('|')) {
                (Some(name), Some(query), _) => {
                    let column = column_named(self.document, &query.table.columns, name, span)?;
                    TemplatePart::Matches(query.clone(), column)
                }
                (Some(_), None, _) => self.document.refuse(span, "`where` has no `some` to draw on")?,
                (None, _, None) => TemplatePart::Value(value(path)?),
                (None, _, Some((path, "shell"))) => TemplatePart::Quoted(value(path)?, Quoting::Shell),
                (None, _, Some((path, "config"))) => TemplatePart::Quoted(value(path)?, Quoting::Config),
                _ => self.document.refuse(span, "after `|` comes `shell` or `config`")?,
            });
            rest = after;
        }
        pieces.push(TemplatePart::Text(rest.into()));
        Ok(Template(pieces))
    }
}

fn names_a_table(node: &Spanned<TomlNode>) -> bool {
    matches!(node.get_ref(), TomlNode::Table(entries) if lookup(entries, "each").is_some())
}

pub fn globs(
    document: &Document,
    node: &Spanned<TomlNode>,
    value: &Value,
) -> Result<Vec<Pattern>, UsageError> {
    let parsed = value.items().iter().filter_map(Value::text).map(str::parse).collect::<Result<_, String>>();
    parsed.map_err(|cause| document.usage_error(node.span(), cause))
}
