//! The facts of an input, as the rules see them, with no verdict.

use std::collections::HashSet;

use serde_json::{Map, Value as Json};

use crate::model::FileId;
use crate::model::expect::Expectations;
use crate::supply::Subject;
use crate::support::choice::Choice;
use crate::support::text::printable;
use crate::table::{FILE, INPUT, Knowledge, Row, SYMBOL, Scope, TABLES, Table, Tables, Value};

const DEEPEST_INDENT: usize = 32;

/// Each file's row, with its rows of the other tables under their names.
pub fn json(known: &Knowledge, with_symbols: bool) -> Json {
    let object = |table: &Table, row: &Row| -> Map<_, _> {
        table
            .columns
            .iter()
            .zip(&row.values)
            .map(|(column, value)| (column.name.into(), serde_json::json!(value)))
            .collect()
    };
    let (files, expect) = (known.subject.ids(), Expectations::default());
    let view = known.view(&files, &expect);
    let is_listed = |table: &&&Table| {
        table.scope == Scope::File
            && !table.is(&FILE)
            && !table.name.starts_with("probe-")
            && (with_symbols || !table.is(&SYMBOL))
    };
    let file = |&index: &FileId| {
        let mut file = object(&FILE, view.only_row(&FILE, index));
        for table in TABLES.iter().filter(is_listed) {
            file.insert(
                table.name.into(),
                view.rows(table, index).map(|row| Json::Object(object(table, &row))).collect(),
            );
        }
        Json::Object(file)
    };
    let mut input = Map::from_iter([("input".to_string(), known.subject.package().name.clone().into())]);
    input.extend(object(&INPUT, view.only_row(&INPUT, files[0])));
    input.insert("files".into(), files.iter().map(file).collect());
    Json::Object(input)
}

pub fn text(known: &Knowledge, with_symbols: bool) -> String {
    let (files, expect) = (known.subject.ids(), Expectations::default());
    let view = known.view(&files, &expect);
    let mut lines = vec![known.subject.package().name.clone()];
    lines.extend(
        cells(&INPUT, view.only_row(&INPUT, files[0]))
            .skip(1)
            .map(|(name, value)| format!("  {name}: {value}")),
    );
    for &index in &files {
        lines.extend([String::new(), format!("  file {}", known.subject.links.set()[index].path)]);
        lines.extend(
            cells(&FILE, view.only_row(&FILE, index))
                .skip(2)
                .map(|(name, value)| format!("    {name}: {value}")),
        );
        let shown = ["search-path", "runtime", "name-string", "defect"].into_iter().filter_map(Table::named);
        for table in shown.chain(with_symbols.then_some(&SYMBOL)) {
            let line = |row: Row| {
                cells(table, &row).map(|(name, value)| format!(" {name}={value}")).collect::<String>()
            };
            lines.extend(view.rows(table, index).map(|row| format!("    {}:{}", table.name, line(row))));
        }
    }
    lines.extend([String::new(), "  dependency tree".into()]);
    lines.extend(tree(known.subject));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// The cells that say something, lists in full.
fn cells<'a>(table: &'a Table, row: &'a Row) -> impl Iterator<Item = (&'static str, String)> {
    let says_something = |value: &Value| !value.items().is_empty() && *value != Value::Integer(0);
    let cells = table.columns.iter().zip(&row.values).filter(move |(_, value)| says_something(value));
    cells.map(|(column, value)| {
        (column.name, value.items().iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
    })
}

/// Each bundled library's own needs are listed once.
fn tree(subject: Subject) -> Vec<String> {
    let links = subject.links;
    let (mut lines, mut listed) = (Vec::new(), HashSet::new());
    let roots =
        subject.files().filter(|(id, file)| links.loader.is_root(*id) && file.elf.kind.runs_on_host());
    for (root, file) in roots {
        lines.push(format!("    {}", file.path));
        let mut stack = vec![links.needs[root].iter()];
        while let Some(needs) = stack.last_mut() {
            let Some(need) = needs.next() else {
                stack.pop();
                continue;
            };
            let indent = "  ".repeat(2 + stack.len().min(DEEPEST_INDENT));
            let target = need.reach.target(links.set()).map(|path| format!(" {path}")).unwrap_or_default();
            let joiner = if need.reach.bundled().is_some() { ", by" } else { ":" };
            let detail = need.reach.detail().map(|detail| format!("{joiner} {detail}")).unwrap_or_default();
            lines.push(format!("{indent}- {} => {}{target}{detail}", need.name, need.reach.kind().name()));
            if let Some(library) = need.reach.bundled()
                && !links.loader.is_root(library)
                && listed.insert(library)
            {
                stack.push(links.needs[library].iter());
            }
        }
    }
    lines
}
