//! `elfcheck fix`

use std::path::PathBuf;

use clap::Args;

use super::check::run_with;
use super::command::Command;
use crate::commands::{FixOptions, fix};
use crate::fix::Destination;
use crate::lint::config::{Config, Options};
use crate::support::UsageError;

#[derive(Args)]
pub struct FixArgs {
    /// Wheels, ELF files or folders. They are never changed
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The folder for the copies, which keep their names
    #[arg(short = 'w', long, value_name = "DIR", default_value = "wheelhouse")]
    wheel_dir: PathBuf,
    /// Show the changes and the verdict, and keep no copy
    #[arg(long)]
    dry_run: bool,
    /// Also make the fixes after which a file may load or run differently
    #[arg(long)]
    unsafe_fixes: bool,
}

impl Command for FixArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let destination =
            if self.dry_run { Destination::Nowhere } else { Destination::Folder(self.wheel_dir.clone()) };
        run(&self.paths, &FixOptions { destination, with_unsafe: self.unsafe_fixes }, &Config::load(flags)?)
    }
}

pub fn run(paths: &[PathBuf], request: &FixOptions, config: &Config) -> Result<u8, UsageError> {
    run_with(|progress| fix(paths, request, config, progress), paths, config)
}
