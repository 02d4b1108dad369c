//! `elfcheck test`

use std::path::PathBuf;

use clap::Args;

use super::command::{CLEAN, Command, FINDINGS, NOT_CHECKED};
use super::output::{print, print_usage_error};
use crate::lint::config::Options;
use crate::lint::rule::{Case, Rule, load_with_cases, read_rules};
use crate::support::{Document, UsageError, counted, printable};

/// Run the test cases in rule files
#[derive(Args)]
pub struct TestArgs {
    /// Rule files, or folders of them
    #[arg(value_name = "RULE_PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Command for TestArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let documents = self.paths.iter().map(|path| read_rules(path)).collect::<Result<Vec<_>, _>>()?;
        let (mut passed, mut failed, mut exit) = (0, 0, CLEAN);
        for document in documents.iter().flatten() {
            let (rule, cases) = match load_testable(document) {
                Ok(loaded) => loaded,
                Err(usage_error) => {
                    print_usage_error(&usage_error, flags);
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
}

fn load_testable(document: &Document) -> Result<(Rule, Vec<Case>), UsageError> {
    let (rule, cases) = load_with_cases(document)?;
    if cases.is_empty() {
        bail!("{} has no [[case]], so there is nothing to test", document.name);
    }
    Ok((rule, cases))
}
