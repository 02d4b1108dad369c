//! `elfcheck explain`

use clap::Args;

use super::command::{CLEAN, Command};
use super::output::print;
use crate::lint::config::{Config, Options};
use crate::lint::rule::Rule;
use crate::support::{Choice, UsageError};

#[derive(Args)]
pub struct ExplainArgs {
    /// As a finding and `elfcheck rules` show it
    id: String,
}

impl Command for ExplainArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let config = Config::load(flags)?;
        print(&page(config.rules.find(&self.id, UsageError::from)?)).map(|()| CLEAN)
    }
}

/// A rule's manual, in Markdown.
pub fn page(rule: &Rule) -> String {
    let mut text =
        format!("## {}\n\n{} ({}).\n\n{}\n", rule.id, rule.summary, rule.level.name(), rule.docs());
    let messages = rule.symptoms().iter().flat_map(|symptom| &symptom.patterns);
    let messages = String::from_iter(messages.map(|pattern| format!("    {}\n", pattern.text)));
    if !messages.is_empty() {
        text += &format!("\nIt prevents these messages, which `elfcheck why` explains:\n\n{messages}");
    }
    if rule.has_fix() {
        text += "\n`elfcheck fix` has an edit for it.\n";
    }
    for param in &rule.params {
        text +=
            &format!("\nParameter `{}` ({}), default: {}.\n", param.name, param.kind.name(), param.default);
    }
    text
}
