//! `elfcheck inspect`

use std::path::PathBuf;

use clap::Args;

use super::command::{Command, exit_code, with_progress};
use super::output::print;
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
        let (mut objects, mut texts, mut unchecked) = (Vec::new(), Vec::new(), Unchecked::default());
        with_progress(&config, |progress| {
            let reading = config.reading(Depth::Whole, &[], progress);
            let neighbours = check::neighbours(&config, &reading, &mut unchecked);
            let neighbours = neighbours.as_ref().filter(|_| config.format == Format::Json);
            for_each_input(&self.paths, &reading, &mut unchecked, |distribution, unchecked| {
                let resolved = Resolved::new(distribution, neighbours, &config, unchecked);
                let (subject, installed) = resolved.input();
                match config.format {
                    Format::Json => objects.push(inspect::json(subject, installed, self.symbols)),
                    _ => texts.push(inspect::text(subject, self.symbols)),
                }
            });
        })?;
        print(&match config.format {
            Format::Json => report::inputs_json(&objects, &unchecked),
            _ => texts.join("\n") + &report::notes(&unchecked),
        })?;
        Ok(exit_code(&unchecked, false))
    }
}
