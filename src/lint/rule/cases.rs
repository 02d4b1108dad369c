//! A rule's own test cases: made-up facts, and what the rule must say about them.

use std::collections::HashMap;

use toml::Spanned;

use super::compile::{column_named, table_named};
use super::loaded::Rule;
use super::node::{self, TomlNode};
use super::syntax::CaseSyntax;
use crate::lint::table::{Rows, Table, TableScope, Tables};
use crate::read::model::{FileId, Value};
use crate::support::{Choice, Document, UsageError};

pub struct Case {
    /// The line where it starts.
    pub line: usize,
    syntax: CaseSyntax,
    params: Vec<Value>,
    rows: HashMap<&'static str, CaseRows>,
    /// For each file, its one row of the `file` table.
    file_rows: Vec<CaseRows>,
    files: Vec<FileId>,
}

type CaseRows = Vec<Vec<Value>>;

static NO_ROWS: CaseRows = Vec::new();

pub fn load_with_cases(document: &Document) -> Result<(Rule, Vec<Case>), UsageError> {
    let (rule, cases) = Rule::compile(document)?;
    let cases = cases.into_iter().map(|case| Case::load(document, &rule, case)).collect::<Result<_, _>>()?;
    Ok((rule, cases))
}

impl Case {
    fn load(document: &Document, rule: &Rule, case: Spanned<CaseSyntax>) -> Result<Self, UsageError> {
        let line = document.text().bytes().take(case.span().start).filter(|&byte| byte == b'\n').count() + 1;
        let syntax = case.into_inner();
        let mut params = rule.default_params();
        if let Some(table) = &syntax.params {
            for (index, value) in rule.read_params(document, table)? {
                params[index] = value;
            }
        }
        let mut rows = HashMap::<_, Vec<_>>::new();
        for (name, items) in
            syntax.facts.as_ref().map_or(Ok(&[][..]), |facts| node::entries(document, facts))?
        {
            let table = table_named(document, name.get_ref(), name.span())?;
            let given = node::items(items).iter().map(|item| row(document, table, item));
            rows.insert(table.name, given.collect::<Result<_, _>>()?);
        }
        for table in [Table::input(), Table::expect(), Table::file()] {
            let rows = rows.entry(table.name).or_default();
            rows.resize(rows.len().max(1), vec![Value::Absent; table.columns.len()]);
        }
        let file_rows: Vec<_> = rows[Table::file().name].iter().map(|row| vec![row.clone()]).collect();
        let files = (0..file_rows.len()).map(FileId::new).collect();
        Ok(Self { line, syntax, params, rows, file_rows, files })
    }

    /// Says what went wrong, if anything.
    pub fn run(&self, rule: &Rule) -> Result<(), String> {
        let hits = rule.run(|_| true, self, &self.params, &self.files).hits;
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

fn row(document: &Document, table: &Table, item: &Spanned<TomlNode>) -> Result<Vec<Value>, UsageError> {
    let mut row = vec![Value::Absent; table.columns.len()];
    for (name, value) in node::entries(document, item)? {
        let index = column_named(document, &table.columns, name.get_ref(), name.span())?;
        row[index] = node::typed(document, value, table.columns[index].kind, table.columns[index].choices)?;
    }
    Ok(row)
}

impl Tables for Case {
    fn files(&self) -> &[FileId] {
        &self.files
    }

    fn rows_of(&self, table: &Table, file: FileId) -> &dyn Rows {
        match self.rows.get(table.name) {
            _ if table.number == Table::file().number => &self.file_rows[file.index()],
            Some(rows) if file == self.files[0] || table.scope == TableScope::Input => rows,
            _ => &NO_ROWS,
        }
    }
}
