//! `elfcheck summary`

use std::path::PathBuf;

use clap::Args;

use super::command::{Command, exit_code, note_unheeded_flags, start_threads};
use super::output::{ProgressBar, print};
use crate::config::{Config, Format, Options};
use crate::support::UsageError;
use crate::{check, report};

#[derive(Args)]
pub struct Summary {
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Command for Summary {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let config = Config::load(flags)?;
        note_unheeded_flags("summary", flags);
        start_threads(&config)?;
        let bar = ProgressBar::new();
        let (summaries, unchecked) =
            check::summarise(&self.paths, &config, &|name, done, total| bar.show(name, done, total));
        drop(bar);
        print(&match config.format {
            Format::Json => report::inputs_json(&summaries, &unchecked),
            Format::Markdown => {
                String::from_iter(summaries.iter().map(report::summary_markdown))
                    + &report::markdown_notes(&unchecked)
            }
            _ => {
                Vec::from_iter(summaries.iter().map(report::summary_text)).join("\n")
                    + &report::notes(&unchecked)
            }
        })?;
        Ok(exit_code(&unchecked, false))
    }
}
