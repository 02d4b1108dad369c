//! Published wheels with faults from public reports, and their sound twins. The verdicts are model-labelled.

use crate::support::{Sandbox, fetch};

#[test]
fn each_reported_fault_is_found_and_its_twin_passes() {
    let rows: Vec<Vec<_>> =
        include_str!("../../reports.tsv").lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let outcome = Sandbox::new().json(&[fetch("reports").join(row[1]).to_str().unwrap()]);
        let (levels, rules) = (outcome.column("level"), outcome.column("rule"));
        for word in row[3].split(' ') {
            let holds = match word.split_once(':').unwrap() {
                ("no", id) => rules.iter().all(|rule| rule != id),
                ("says", text) => outcome.column("message").iter().any(|message| message.contains(text)),
                (wanted, id) => levels.iter().zip(&rules).any(|(level, rule)| level == wanted && rule == id),
            };
            assert!(holds, "{} {word}: {}", row[0], outcome.stdout);
        }
    }
}
