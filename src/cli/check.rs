//! `elfcheck PATH...`

use std::path::PathBuf;

use clap::Args;

use super::command::{Command, exit_code, with_progress};
use super::output;
use super::overwrite::protect_inputs;
use crate::commands;
use crate::lint::Report;
use crate::lint::config::{Config, Options};
use crate::read::model::Progress;
use crate::support::UsageError;

#[derive(Args)]
pub struct CheckArgs {
    /// Wheels, ELF files, folders, or zips of wheels
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Command for CheckArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        run(&self.paths, &Config::load(flags)?)
    }
}

pub fn run(paths: &[PathBuf], config: &Config) -> Result<u8, UsageError> {
    run_with(|progress| Ok(commands::check(paths, config, progress)), paths, config)
}

/// For every command that gives a verdict.
pub fn run_with(
    make_report: impl FnOnce(&Progress) -> Result<Report, UsageError>,
    paths: &[PathBuf],
    config: &Config,
) -> Result<u8, UsageError> {
    protect_inputs(paths, config)?;
    let report = with_progress(config, make_report)??;
    output::emit(&report, config)?;
    Ok(exit_code(&report.unchecked, report.findings.iter().any(|finding| finding.level >= config.fail_on)))
}
