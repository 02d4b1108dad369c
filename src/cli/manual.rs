//! The commands about rules: `rules`, `explain` and `test`.

use std::path::PathBuf;

use serde_json::json;

use super::output::{print, print_error};
use super::{CLEAN, FINDINGS, NOT_CHECKED};
use crate::config::Config;
use crate::config::Format;
use crate::report;
use crate::rule::{Case, Rule, load_with_cases, read_rules};
use crate::support::document::{Document, Mistake};
use crate::support::text::{counted, printable};

pub fn list(config: &Config) -> Result<u8, Mistake> {
    let rules = &config.rules.rules;
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    let line = |rule: &Rule| {
        printable(&format!("{:width$}  {:7}  {}", rule.id, rule.level.name(), rule.summary)) + "\n"
    };
    let object = |rule: &Rule| json!({ "id": rule.id, "level": rule.level, "summary": rule.summary, "docs": rule.docs });
    print(&match config.format {
        Format::Json => {
            report::pretty(&json!({ "schema": 1, "rules": rules.iter().map(object).collect::<Vec<_>>() }))
        }
        _ => rules.iter().map(line).collect(),
    })?;
    Ok(CLEAN)
}

pub fn explain(id: &str, config: &Config) -> Result<u8, Mistake> {
    print(&page(config.rules.find(id, Mistake::from)?)).map(|()| CLEAN)
}

/// A rule's manual, in Markdown.
pub fn page(rule: &Rule) -> String {
    let mut text = format!("## {}\n\n{} ({}).\n\n{}\n", rule.id, rule.summary, rule.level.name(), rule.docs);
    for param in &rule.params {
        text +=
            &format!("\nParameter `{}` ({}), default: {}.\n", param.name, param.kind.name(), param.default);
    }
    text
}

pub fn test(paths: &[PathBuf], color: bool) -> Result<u8, Mistake> {
    let (mut passed, mut failed, mut exit) = (0, 0, CLEAN);
    for document in paths.iter().map(|path| read_rules(path)).collect::<Result<Vec<_>, _>>()?.iter().flatten()
    {
        let (rule, cases) = match load_testable(document) {
            Ok(loaded) => loaded,
            Err(mistake) => {
                print_error(&report::mistake(&mistake, color));
                exit = NOT_CHECKED;
                continue;
            }
        };
        for case in cases {
            let Err(problem) = case.run(&rule) else {
                passed += 1;
                continue;
            };
            let line = format!("FAILED {} at {}:{}: {problem}", rule.id, document.name, case.line);
            print(&(printable(&line) + "\n"))?;
            failed += 1;
            exit = exit.max(FINDINGS);
        }
    }
    print(&format!("{} passed, {failed} failed.\n", counted(passed, "case"))).map(|()| exit)
}

fn load_testable(document: &Document) -> Result<(Rule, Vec<Case>), Mistake> {
    let (rule, cases) = load_with_cases(document)?;
    if cases.is_empty() {
        return Err(format!("{} has no [[case]], so there is nothing to test", document.name).into());
    }
    Ok((rule, cases))
}
