//! The rows that `inspect --table` prints. They are taken where the rules see them.

use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use crate::engine::resolve::DistView;
use crate::lint::table::{ANY_FILE, FactTables, Table, TableScope, Tables};
use crate::read::model::FileId;

#[derive(Serialize)]
pub struct TableRow {
    pub table: &'static str,
    pub input: String,
    pub file: Option<String>,
    pub columns: Map<String, Json>,
}

fn read(view: &FactTables, table: &Table, input: &str, file: Option<(FileId, &str)>) -> Vec<TableRow> {
    let rows = view.rows_of(table, file.map_or(ANY_FILE, |(id, _)| id));
    let row = |row| {
        let columns = table.columns.iter().enumerate();
        TableRow {
            table: table.name,
            input: input.into(),
            file: file.map(|(_, path)| path.into()),
            columns: columns
                .map(|(index, column)| (column.name.into(), json!(rows.value(row, index))))
                .collect(),
        }
    };
    (0..rows.row_count()).map(row).collect()
}

pub fn rows_of(
    tables: &[&Table],
    scope: TableScope,
    view: &FactTables,
    subject: DistView,
    files: &[FileId],
) -> Vec<TableRow> {
    let (input, mut rows) = (&subject.package().name, Vec::new());
    for table in tables.iter().filter(|table| table.scope == scope && !table.is_checked_last()) {
        if scope == TableScope::Input {
            rows.extend(read(view, table, input, None));
        } else {
            rows.extend(
                files.iter().flat_map(|&id| read(view, table, input, Some((id, &subject.set()[id].path)))),
            );
        }
    }
    rows
}

/// Of the tables whose rows belong to no input's own files.
pub fn last_rows_of(tables: &[&Table], view: &FactTables, input: &str) -> Vec<TableRow> {
    tables
        .iter()
        .filter(|table| table.is_checked_last())
        .flat_map(|table| read(view, table, input, None))
        .collect()
}
