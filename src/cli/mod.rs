//! One file for each command: the only code that prints or exits.

mod args;
mod auditwheel;
mod auditwheel_repair;
mod check;
mod command;
mod diff;
mod doctor;
mod explain;
mod fix;
mod flags;
mod generate;
mod init;
mod inspect;
mod output;
mod overwrite;
mod rules;
mod summary;
mod test;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use crate::lint::config::{Config, Options};
use crate::probe;
use crate::support::{UsageError, printable};
use args::{CommandLine, Subcommand};
use command::{Command, NOT_CHECKED};
use output::{print_error, print_usage_error};

/// Runs the `elfcheck` command with this process's arguments.
pub fn main() -> ExitCode {
    if probe::serve_if_child() {
        return ExitCode::SUCCESS;
    }
    let arguments = match CommandLine::read(std::env::args_os().collect()) {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            // The complaint quotes the argument, which in a workflow may be untrusted text.
            print_error(&error.to_string().lines().map(|line| printable(line) + "\n").collect::<String>());
            if let Some(hint) =
                std::env::args_os().nth(1).and_then(|word| CommandLine::suggestion(word.as_ref()))
            {
                print_error(&format!("warning: {hint}\n"));
            }
            return ExitCode::from(NOT_CHECKED);
        }
    };
    let CommandLine { paths, options, command } = arguments;
    if let Some(hint) = paths.first().and_then(|path| CommandLine::suggestion(path)) {
        print_error(&format!("warning: {hint}\n"));
    }
    let (command, own) = command.as_ref().map(Subcommand::parts).unzip();
    let flags: Vec<_> = [options].into_iter().chain(own.flatten().cloned()).collect();
    ExitCode::from(run(&paths, &flags, command).unwrap_or_else(|usage_error| {
        print_usage_error(&usage_error, &flags);
        NOT_CHECKED
    }))
}

fn run(paths: &[PathBuf], flags: &[Options], command: Option<&dyn Command>) -> Result<u8, UsageError> {
    match (command, paths.first()) {
        (None, _) => check::run(paths, &Config::load(flags)?),
        (Some(command), None) => command.run(flags),
        (Some(_), Some(path)) => {
            let path = path.display();
            Err(format!("{path} comes before a subcommand; write ./NAME for a path named like one").into())
        }
    }
}
