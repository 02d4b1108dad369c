//! `elfcheck rules`

use clap::Args;
use serde_json::json;

use super::command::{CLEAN, Command};
use super::output::print;
use crate::lint::config::{Config, Format, Options};
use crate::lint::rule::Rule;
use crate::report;
use crate::support::{Choice, UsageError, printable};

#[derive(Args)]
pub struct RulesArgs {}

impl Command for RulesArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let config = Config::load(flags)?;
        let rules = &config.rules.rules;
        let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
        let line = |rule: &Rule| {
            printable(&format!("{:width$}  {:7}  {}", rule.id, rule.level.name(), rule.summary)) + "\n"
        };
        let object = |rule: &Rule| {
            let Rule { id, level, summary, .. } = rule;
            json!({ "id": id, "level": level, "summary": summary, "docs": rule.docs() })
        };
        print(&match config.format {
            Format::Json => {
                report::pretty(&json!({ "schema": 1, "rules": rules.iter().map(object).collect::<Vec<_>>() }))
            }
            _ => rules.iter().map(line).collect(),
        })?;
        Ok(CLEAN)
    }
}
