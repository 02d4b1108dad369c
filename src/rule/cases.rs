//! A rule's own test cases: made-up facts, and what the rule must say about them.

use std::collections::HashMap;

use toml::Spanned;

use super::Rule;
use super::compile::{column_named, table_named};
use super::node::{self, Node};
use super::syntax::CaseSyntax;
use crate::model::FileId;
use crate::support::document::{Document, Mistake};
use crate::table::{EXPECT, FILE, INPUT, Row, Rows, Scope, Table, Tables, Value};

pub struct Case {
    /// The line where it starts.
    pub line: usize,
    syntax: CaseSyntax,
    params: Vec<Value>,
    rows: HashMap<&'static str, Vec<Row>>,
    files: Vec<FileId>,
}

impl Case {
    pub(super) fn load(document: &Document, rule: &Rule, case: Spanned<CaseSyntax>) -> Result<Self, Mistake> {
        let line = document.text().bytes().take(case.span().start).filter(|&byte| byte == b'\n').count() + 1;
        let syntax = case.into_inner();
        let mut params = rule.default_params();
        if let Some(table) = &syntax.params {
            rule.read_params(document, table)?.into_iter().for_each(|(index, value)| params[index] = value);
        }
        let mut rows = HashMap::<_, Vec<_>>::new();
        for (name, items) in
            syntax.facts.as_ref().map_or(Ok(&[][..]), |facts| node::entries(document, facts))?
        {
            let table = table_named(document, name.get_ref(), name.span())?;
            let given = node::items(items).iter().map(|item| row(document, table, item));
            rows.insert(table.name, given.collect::<Result<_, _>>()?);
        }
        for table in [&INPUT, &EXPECT, &FILE] {
            let rows = rows.entry(table.name).or_default();
            rows.resize(rows.len().max(1), table.blank_row());
        }
        Ok(Self { line, syntax, params, files: (0..rows[FILE.name].len()).map(FileId::new).collect(), rows })
    }

    /// Says what went wrong, if anything.
    pub fn run(&self, rule: &Rule) -> Result<(), String> {
        let mut hits = Vec::new();
        for &file in if rule.scope() == Scope::File { &self.files[..] } else { &self.files[..1] } {
            rule.run(self, &self.params, file, &mut |hit| hits.push(hit));
        }
        let expected = &self.syntax;
        let findings = hits.iter().filter(|hit| hit.level.is_some()).count();
        let unchecked = hits.len() - findings;
        let other_level = hits
            .iter()
            .filter_map(|hit| hit.level)
            .find(|level| expected.level.is_some_and(|wanted| wanted != *level));
        let missing_text =
            expected.message.as_ref().filter(|text| !hits.iter().any(|hit| hit.message.contains(*text)));
        let problem = if findings != expected.findings {
            format!("expected {} findings, got {findings}", expected.findings)
        } else if unchecked != expected.unchecked {
            format!("expected {} unchecked rows, got {unchecked}", expected.unchecked)
        } else if let Some(level) = other_level {
            format!("got a finding at level {}", level.name())
        } else if let Some(text) = missing_text {
            format!("no message contains `{text}`")
        } else {
            return Ok(());
        };
        Err(expected.name.as_ref().map_or(problem.clone(), |name| format!("{name}: {problem}")))
    }
}

fn row(document: &Document, table: &Table, item: &Spanned<Node>) -> Result<Row, Mistake> {
    let mut row = table.blank_row();
    for (name, value) in node::entries(document, item)? {
        let index = column_named(document, table.columns, name.get_ref(), name.span())?;
        row.values[index] =
            node::typed(document, value, table.columns[index].kind, table.columns[index].choices)?;
    }
    Ok(row)
}

impl Tables for Case {
    fn files(&self) -> &[FileId] {
        &self.files
    }

    fn rows(&self, table: &'static Table, file: FileId) -> Rows<'_> {
        let rows = match self.rows.get(table.name) {
            Some(rows) if table.is(&FILE) => &rows[file.index()..=file.index()],
            Some(rows) if file == 0 || table.scope == Scope::Input => rows,
            _ => &[],
        };
        Box::new(rows.iter().cloned())
    }

    fn only_row(&self, table: &'static Table, file: FileId) -> &Row {
        &self.rows[table.name][if table.is(&FILE) { file.index() } else { 0 }]
    }
}
