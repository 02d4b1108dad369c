//! What `inspect --table` prints.

use serde_json::json;

use super::human::notes;
use super::json::pretty;
use crate::lint::Report;
use crate::lint::config::Format;
use crate::support::{Unchecked, printable};

pub fn table_rows(report: &Report, format: Format) -> String {
    let Unchecked { skipped, unreadable } = &report.unchecked;
    if format == Format::Json {
        return pretty(
            &json!({ "schema": 1, "rows": report.rows, "skipped": skipped, "unreadable": unreadable }),
        );
    }
    let mut text = String::new();
    for row in &report.rows {
        let mut line = format!("{}: {}", row.table, row.input);
        line.extend(row.file.iter().map(|file| format!(": {file}")));
        let present = row.columns.iter().filter(|(_, value)| !value.is_null() && **value != json!([]));
        line.extend(present.map(|(name, value)| format!(" {name}={value}")));
        text += &(printable(&line) + "\n");
    }
    text + &notes(&report.unchecked)
}
