//! What `why` says: each explanation, and then its cause in the environment.

use serde_json::json;

use super::human::{entry, notes};
use super::json::pretty;
use crate::commands::Explanation;
use crate::lint::Report;
use crate::support::{counted, printable, quote};

/// `diagnosis` has the environment's path, with what `doctor` finds there.
pub fn why_text(
    explanations: &[Explanation],
    diagnosis: Option<(&[String], &Report)>,
    color: bool,
) -> String {
    const SHOWN: usize = 10;
    let block = |each: &Explanation| {
        let rule = format!("The rule is {0}: elfcheck explain {0}", each.rule);
        let lines = [&each.message, &each.help, &rule].into_iter().filter(|line| !line.is_empty());
        String::from_iter(lines.map(|line| printable(line) + "\n"))
    };
    let mut blocks = Vec::from_iter(explanations.iter().take(SHOWN).map(block));
    if let Some(more @ 1..) = explanations.len().checked_sub(SHOWN) {
        blocks.push(format!("And {}; --format json lists all.\n", counted(more, "more error")));
    }
    blocks.extend(diagnosis.map(|(paths, report)| causes(paths, report, color)));
    blocks.join("\n")
}

fn causes(paths: &[String], report: &Report, color: bool) -> String {
    let (place, groups) = (paths.join(", "), report.groups_beside_imports());
    let unread = String::from_iter(report.unchecked.unreadable.first().map(|_| notes(&report.unchecked)));
    if report.findings.is_empty() {
        let operands = quote::command(paths.iter().map(|path| quote::operand(path)));
        let line =
            format!("No cause of that is found in {place}. For its other faults: elfcheck doctor {operands}");
        return unread + &printable(&line) + "\n";
    }
    let entries = String::from_iter(groups.iter().map(|group| entry(report, group, &[], color)));
    printable(&format!("In {place}:"))
        + "\n"
        + &entries
        + &report.import_lines()
        + &unread
        + &report.repair_lines()
}

pub fn why_json(explanations: &[Explanation], report: &Report) -> String {
    pretty(&json!({
        "schema": 1,
        "explanations": explanations,
        "doctor": report.doctor,
        "findings": report.findings,
        "imports": report.imports,
        "repair": report.repair,
        "repair_variables": report.repair_variables,
        "repair_notes": report.repair_notes,
        "unreadable": report.unchecked.unreadable,
    }))
}
