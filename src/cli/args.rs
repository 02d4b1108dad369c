//! The command line.

use std::path::PathBuf;

use clap::{CommandFactory, Parser};

use super::auditwheel::Auditwheel;
use super::command::Command;
use super::explain::Explain;
use super::generate::Generate;
use super::inspect::Inspect;
use super::rules::Rules;
use super::test::Test;
use crate::config::Options;
use crate::support::document::Mistake;

const EXIT_CODES: &str = "\
Exit codes:
  0  checked, and nothing is at the failing level
  1  findings
  2  something could not be checked, or the flags or config are wrong";

/// Lints the ELF files in CUDA wheels and build trees.
#[derive(Parser)]
#[command(name = "elfcheck", version, after_help = EXIT_CODES)]
#[command(about = "Lints the ELF files in CUDA wheels and build trees")]
#[command(subcommand_negates_reqs = true, arg_required_else_help = true, args_override_self = true)]
pub struct Arguments {
    /// Wheels, ELF files, folders, or zips of wheels
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub options: Options,

    #[command(subcommand)]
    pub command: Option<Subcommand>,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    Inspect(Inspect),
    Rules(Rules),
    Explain(Explain),
    Test(Test),
    Auditwheel(Auditwheel),
    Generate(Generate),
}

impl Subcommand {
    pub fn command(&self) -> &dyn Command {
        match self {
            Self::Inspect(command) => command,
            Self::Rules(command) => command,
            Self::Explain(command) => command,
            Self::Test(command) => command,
            Self::Auditwheel(command) => command,
            Self::Generate(command) => command,
        }
    }
}

/// Here, since it prints the command line that it is part of.
impl Command for Generate {
    fn options(&self) -> Option<&Options> {
        None
    }

    fn run(&self, _: &[Options]) -> Result<u8, Mistake> {
        self.print(Arguments::command())
    }
}
