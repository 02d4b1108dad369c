//! `elfcheck inspect`

use std::path::PathBuf;

use clap::Args;

use super::command::{Command, exit_code, note_unheeded_flags, start_threads};
use super::output::{ProgressBar, print};
use crate::check::{self, Resolved, inspect};
use crate::config::{Config, Format, Options};
use crate::model::{Depth, for_each_input};
use crate::report;
use crate::support::{Unchecked, UsageError};

#[derive(Args)]
pub struct Inspect {
    /// Wheels, ELF files or folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// List every dynamic symbol too
    #[arg(long)]
    symbols: bool,
}

impl Command for Inspect {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let config = Config::load(flags)?;
        note_unheeded_flags("inspect", flags);
        start_threads(&config)?;
        let bar = ProgressBar::new();
        let progress = |name: &str, done, total| bar.show(name, done, total);
        let reading = config.reading(Depth::Whole, &[], &progress);
        let mut unchecked = Unchecked::default();
        let neighbours = check::neighbours(&config, &reading, &mut unchecked);
        let (mut objects, mut texts) = (Vec::new(), Vec::new());
        for_each_input(&self.paths, &reading, &mut unchecked, |distribution, unchecked| {
            let resolved = Resolved::new(
                distribution,
                neighbours.as_ref().filter(|_| config.format == Format::Json),
                &config,
                unchecked,
            );
            match config.format {
                Format::Json => {
                    objects.push(inspect::json(resolved.view(), resolved.installed(), self.symbols))
                }
                _ => texts.push(inspect::text(resolved.view(), self.symbols)),
            }
        });
        drop(bar);
        print(&match config.format {
            Format::Json => report::inputs_json(&objects, &unchecked),
            _ => texts.join("\n") + &report::notes(&unchecked),
        })?;
        Ok(exit_code(&unchecked, false))
    }
}
