//! `elfcheck diff`

use std::path::PathBuf;

use clap::Args;

use super::check::run_with;
use super::command::Command;
use crate::commands;
use crate::lint::config::{Config, Options};
use crate::support::UsageError;

#[derive(Args)]
pub struct DiffArgs {
    /// A wheel, an ELF file or a folder
    old: PathBuf,
    /// The wheels, ELF files or folders of the new release
    #[arg(required = true)]
    new: Vec<PathBuf>,
    /// A further input of the old release
    #[arg(long = "old", value_name = "PATH")]
    further_old: Vec<PathBuf>,
}

impl Command for DiffArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let config = Config::load(flags)?;
        let old = [std::slice::from_ref(&self.old), &self.further_old].concat();
        let inputs = [&old[..], &self.new].concat();
        run_with(|progress| Ok(commands::diff(&old, &self.new, &config, progress)), &inputs, &config)
    }
}
