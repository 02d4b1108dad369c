//! `elfcheck summary`

use std::path::PathBuf;

use clap::Args;

use super::command::{Command, exit_code, note_unheeded_flags, start_threads};
use super::output::{ProgressBar, print};
use crate::config::{Config, Options};
use crate::support::UsageError;
use crate::{check, report};

#[derive(Args)]
pub struct Summary {
    /// Wheels, ELF files or folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Command for Summary {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let config = Config::load(flags)?;
        note_unheeded_flags("summary", flags);
        start_threads(&config)?;
        let bar = ProgressBar::new();
        let survey = check::summarise(&self.paths, &config, &|name, done, total| bar.show(name, done, total));
        drop(bar);
        print(&report::summaries(&survey, config.format))?;
        Ok(exit_code(&survey.unchecked, false))
    }
}
