//! What every command has in common.

use super::output::print_error;
use crate::config::{Config, Format, Options};
use crate::model::Expectations;
use crate::support::{Unchecked, UsageError};

pub const CLEAN: u8 = 0;
pub const FINDINGS: u8 = 1;
pub const NOT_CHECKED: u8 = 2;

pub trait Command {
    /// `flags` are the groups before and after the command's name. Returns the exit code.
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError>;
}

pub fn exit_code(unchecked: &Unchecked, has_failed: bool) -> u8 {
    match has_failed {
        _ if !unchecked.unreadable.is_empty() => NOT_CHECKED,
        true => FINDINGS,
        false => CLEAN,
    }
}

/// Warns of flags that a command without a verdict accepts and does not use.
pub fn note_unheeded_flags(command: &str, flags: &[Options]) {
    let format = flags.iter().rev().find_map(|group| group.format);
    let unheeded = [
        ("--output", flags.iter().any(|group| !group.output.is_empty())),
        ("--probe", flags.iter().any(|group| group.probe)),
        ("--format markdown", format == Some(Format::Markdown) && command != "summary"),
        ("--format sarif", format == Some(Format::Sarif)),
        ("--format github", format == Some(Format::Github)),
    ];
    for (flag, is_given) in unheeded {
        if is_given {
            print_error(&format!("warning: `elfcheck {command}` ignores {flag}\n"));
        }
    }
}

/// The expectations of the flags alone, without those of a config.
pub fn given_expectations(flags: &[Options]) -> Expectations {
    let mut given = Expectations::default();
    flags.iter().for_each(|group| given.stack(&group.scoped.expect));
    given
}

pub fn start_threads(config: &Config) -> Result<(), UsageError> {
    /// More threads add memory and little speed, since the largest member bounds the time.
    const DEFAULT_JOBS: usize = 16;
    const MOST_JOBS: usize = 256;
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(DEFAULT_JOBS));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(config.jobs.unwrap_or_else(cores).min(MOST_JOBS));
    pool.build_global().map_err(|error| format!("cannot start threads: {error}; try --jobs 1").into())
}
