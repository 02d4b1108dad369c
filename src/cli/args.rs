//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::config::Options;

const EXIT_CODES: &str = "\
Exit codes:
  0  checked, and nothing is at the failing level
  1  findings
  2  something could not be checked, or the flags or config are wrong";

/// Lints the ELF files in CUDA wheels and build trees.
#[derive(Parser)]
#[command(name = "elfcheck", version, after_help = EXIT_CODES, about = "Lints the ELF files in CUDA wheels and build trees")]
#[command(subcommand_negates_reqs = true, arg_required_else_help = true, args_override_self = true)]
pub struct Arguments {
    /// Wheels, ELF files, folders, or zips of wheels
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub options: Options,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the facts that rules see, with no verdict
    Inspect {
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// List every dynamic symbol too
        #[arg(long)]
        symbols: bool,
        #[command(flatten)]
        options: Options,
    },
    /// List the rules
    Rules {
        #[command(flatten)]
        options: Options,
    },
    /// Print a rule's manual
    Explain {
        id: String,
        #[command(flatten)]
        options: Options,
    },
    /// Run the test cases in rule files
    Test {
        #[arg(value_name = "RULE_PATH", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
    /// Run `auditwheel repair`, and check the wheels that it writes
    Auditwheel {
        #[command(flatten)]
        options: Options,
        /// `repair` and its arguments, passed on unchanged
        #[arg(
            value_name = "repair ARGS",
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        arguments: Vec<OsString>,
    },
    /// Print shell completions, the man page, a JSON Schema or a reference page
    Generate { what: Generated },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Generated {
    Bash,
    Zsh,
    Fish,
    Man,
    ConfigSchema,
    RuleSchema,
    RuleReference,
    TableReference,
}
