//! Files that are derived from the code, so that they cannot drift from it.

use clap::Args;
use clap_complete::Shell;
use schemars::schema_for;

use super::command::CLEAN;
use super::explain;
use super::output::print;
use crate::lint::config::Options;
use crate::lint::rule::RuleSet;
use crate::lint::rule::syntax::RuleFile;
use crate::lint::table::{SYMPTOM, TABLES, TableScope};
use crate::report::pretty;
use crate::support::{Choice, UsageError};

/// Print shell completions, the man page, a JSON Schema or a reference page
#[derive(Args)]
pub struct GenerateArgs {
    what: Generated,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Generated {
    Bash,
    Zsh,
    Fish,
    Man,
    ConfigSchema,
    RuleSchema,
    RuleReference,
    TableReference,
}

impl GenerateArgs {
    pub fn print(&self, command_line: clap::Command) -> Result<u8, UsageError> {
        print(&generate(self.what, command_line)?).map(|()| CLEAN)
    }
}

fn generate(what: Generated, mut command_line: clap::Command) -> Result<String, UsageError> {
    let mut bytes = Vec::new();
    let mut completions =
        |shell: Shell| clap_complete::generate(shell, &mut command_line, "elfcheck", &mut bytes);
    match what {
        Generated::Bash => completions(Shell::Bash),
        Generated::Zsh => completions(Shell::Zsh),
        Generated::Fish => completions(Shell::Fish),
        Generated::Man => {
            clap_mangen::Man::new(command_line).render(&mut bytes).map_err(|error| error.to_string())?
        }
        Generated::ConfigSchema => return Ok(pretty(schema_for!(Options).as_value())),
        Generated::RuleSchema => return Ok(pretty(schema_for!(RuleFile).as_value())),
        Generated::RuleReference => return Ok(rule_reference(&RuleSet::load(&[])?)),
        Generated::TableReference => return Ok(table_reference()),
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn rule_reference(rules: &RuleSet) -> String {
    let mut text = String::from(
        "# Rules\n\n<!-- Generated from rules/ by `elfcheck generate rule-reference`. -->\n\n\
         An error will break for someone. A warning may be settled by code that elfcheck cannot see.\n\n\
         | Id | Level | Finds |\n|---|---|---|\n",
    );
    text.extend(
        rules
            .iter()
            .map(|rule| format!("| [{0}](#{0}) | {1} | {2} |\n", rule.id, rule.level.name(), rule.summary)),
    );
    text.extend(rules.iter().map(|rule| format!("\n{}", explain::page(rule))));
    text
}

fn table_reference() -> String {
    let mut text = String::from(
        "# Fact tables\n\n<!-- Generated from src/lint/table/ by `elfcheck generate table-reference`. -->\n\n\
         These are what [a rule](writing-rules.md) can query, and what `elfcheck inspect` prints.\n",
    );
    for table in TABLES.iter().chain([&*SYMPTOM]) {
        let scope = match table.scope {
            _ if table.name == SYMPTOM.name => "no input",
            TableScope::File => "a file",
            TableScope::Input => "the input",
        };
        text += &format!(
            "\n## {}\n\n{} Rows belong to {scope}.\n\n| Column | Type | Meaning |\n|---|---|---|\n",
            table.name, table.about
        );
        for column in &table.columns {
            let kind = if column.choices.is_empty() {
                column.kind.name().into()
            } else {
                format!("`{}`", column.choices.join("`, `"))
            };
            text += &format!("| `{}` | {kind} | {} |\n", column.name, column.about);
        }
    }
    text
}
