//! The facts of an input, as the rules see them, with no verdict.

use std::cell::OnceCell;
use std::collections::HashSet;

use serde_json::{Map, Value as Json, json};

use crate::engine::neighbours::InstalledDist;
use crate::engine::resolve::DistView;
use crate::lint::table::{ANY_FILE, Context, FactTables, Facts, TABLES, Table, TableScope, Tables};
use crate::read::model::{Expectations, FileId, Value, texts};
use crate::support::{Choice, printable};

const DEEPEST_INDENT: usize = 32;

/// Each column's name and value.
type Cells<'a> = Vec<(&'static str, &'a Value)>;

fn rows<'a>(view: &'a FactTables, table: &'static Table, file: FileId) -> Vec<Cells<'a>> {
    let table_rows = view.rows_of(table, file);
    let columns = || table.columns.iter().enumerate();
    let row = |row| columns().map(|(index, column)| (column.name, table_rows.value(row, index))).collect();
    (0..table_rows.row_count()).map(row).collect()
}

/// Each file's row, with its rows of the other tables under their names.
pub fn json(subject: DistView, installed: Option<InstalledDist>, with_symbols: bool) -> Json {
    let (files, expect) = (subject.ids(), Expectations::default());
    let known = Facts {
        subject,
        files: &files,
        expect: &expect,
        imports: &OnceCell::new(),
        context: Context { installed, ..Context::default() },
    };
    let view = FactTables::new(&known);
    let object =
        |row: Cells| Map::from_iter(row.into_iter().map(|(name, value)| (name.into(), json!(value))));
    let is_listed = |table: &&Table| {
        table.scope == TableScope::File
            && table.number != Table::file().number
            && !table.name.starts_with("probe-")
            && (with_symbols || table.name != "symbol")
    };
    let file = |&id: &FileId| {
        let mut file = object(rows(&view, Table::file(), id).concat());
        for table in TABLES.iter().filter(is_listed) {
            file.insert(table.name.into(), rows(&view, table, id).into_iter().map(object).collect());
        }
        file
    };
    let mut input = Map::from_iter([("input".to_string(), subject.package().name.clone().into())]);
    input.extend(object(rows(&view, Table::input(), ANY_FILE).concat()));
    let between = ["fault", "overwrite", "clash", "companion"].into_iter().filter(|_| installed.is_some());
    for table in ["dependency"].into_iter().chain(between).filter_map(Table::named) {
        input.insert(table.name.into(), rows(&view, table, ANY_FILE).into_iter().map(object).collect());
    }
    input.insert("files".into(), known.files.iter().map(file).collect());
    Json::Object(input)
}

pub fn text(subject: DistView, with_symbols: bool) -> String {
    let (files, expect) = (subject.ids(), Expectations::default());
    let known = Facts {
        subject,
        files: &files,
        expect: &expect,
        imports: &OnceCell::new(),
        context: Context::default(),
    };
    let view = FactTables::new(&known);
    let mut lines = vec![subject.package().name.clone()];
    let input = cells(rows(&view, Table::input(), ANY_FILE).concat()).skip(1);
    lines.extend(input.map(|(name, value)| format!("  {name}: {value}")));
    for (id, file) in subject.files() {
        lines.extend([String::new(), format!("  file {}", file.path)]);
        let own = cells(rows(&view, Table::file(), id).concat()).skip(2);
        lines.extend(own.map(|(name, value)| format!("    {name}: {value}")));
        let shown = ["search-path", "runtime", "name-string", "defect"].into_iter();
        for table in shown.chain(with_symbols.then_some("symbol")).filter_map(Table::named) {
            for row in rows(&view, table, id) {
                let line: String = cells(row).map(|(name, value)| format!(" {name}={value}")).collect();
                lines.push(format!("    {}:{line}", table.name));
            }
        }
    }
    lines.extend([String::new(), "  dependency tree".into()]);
    lines.extend(tree(subject));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// The cells that are neither empty nor zero, with lists in full.
fn cells(row: Cells<'_>) -> impl Iterator<Item = (&'static str, String)> {
    let telling =
        row.into_iter().filter(|(_, value)| !value.items().is_empty() && **value != Value::Integer(0));
    telling.map(|(name, value)| (name, texts(value.items()).join(", ")))
}

/// Each bundled library's own needs are listed once.
fn tree(subject: DistView) -> Vec<String> {
    let graph = subject.alone();
    let (mut lines, mut listed) = (Vec::new(), HashSet::new());
    let roots =
        subject.files().filter(|(id, file)| graph.loader.is_root(*id) && file.elf.kind.runs_on_host());
    for (root, file) in roots {
        lines.push(format!("    {}", file.path));
        let mut stack = vec![graph.needs[root].iter()];
        while let Some(needs) = stack.last_mut() {
            let Some(need) = needs.next() else {
                stack.pop();
                continue;
            };
            let indent = "  ".repeat(2 + stack.len().min(DEEPEST_INDENT));
            let target =
                need.resolution.target(graph.set()).map(|path| format!(" {path}")).unwrap_or_default();
            let joiner = if need.resolution.bundled().is_some() { ", by" } else { ":" };
            let detail =
                need.resolution.detail().map(|detail| format!("{joiner} {detail}")).unwrap_or_default();
            lines.push(format!(
                "{indent}- {} => {}{target}{detail}",
                need.name,
                need.resolution.kind().name()
            ));
            if let Some(library) = need.resolution.bundled()
                && !graph.loader.is_root(library)
                && listed.insert(library)
            {
                stack.push(graph.needs[library].iter());
            }
        }
    }
    lines
}
