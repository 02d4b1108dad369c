//! Arguments, colour and exit codes: the only code that prints.

mod args;
mod auditwheel;
mod generate;
mod manual;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use serde_json::json;

use crate::check::{self, inspect};
use crate::config::Format;
use crate::config::{Config, Options};
use crate::model::{Inputs, Reading};
use crate::probe;
use crate::report;
use crate::supply::Subject;
use crate::support::document::Mistake;
use crate::support::gaps::Gaps;
use crate::support::text::printable;
use args::{Arguments, Command};
use output::{ProgressBar, print, print_error};

const CLEAN: u8 = 0;
const FINDINGS: u8 = 1;
const NOT_CHECKED: u8 = 2;
/// More threads add memory and no speed, since the largest member bounds the time.
const DEFAULT_JOBS: usize = 8;

/// Runs the `elfcheck` command with this process's arguments.
pub fn main() -> ExitCode {
    if probe::serve_if_child() {
        return ExitCode::SUCCESS;
    }
    let Arguments { paths, options, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            // The complaint quotes the argument, which in a workflow may be untrusted text.
            print_error(&error.to_string().lines().map(|line| printable(line) + "\n").collect::<String>());
            return ExitCode::from(NOT_CHECKED);
        }
    };
    let mut flags = vec![options];
    if let Some(
        Command::Inspect { options, .. }
        | Command::Rules { options }
        | Command::Explain { options, .. }
        | Command::Test { options, .. }
        | Command::Auditwheel { options, .. },
    ) = &command
    {
        flags.push(options.clone());
    }
    let color = output::use_color(
        flags.iter().rev().find_map(|group| group.color).unwrap_or_default(),
        &std::io::stderr(),
    );
    ExitCode::from(run(&paths, flags, command, color).unwrap_or_else(|mistake| {
        print_error(&report::mistake(&mistake, color));
        NOT_CHECKED
    }))
}

fn run(
    paths: &[PathBuf],
    mut flags: Vec<Options>,
    command: Option<Command>,
    color: bool,
) -> Result<u8, Mistake> {
    let Some(command) = command else { return run_check(paths, &Config::load(&flags)?) };
    if let Some(path) = paths.first() {
        return Err(format!(
            "{} comes before a subcommand; write ./NAME for a path named like one",
            path.display()
        )
        .into());
    }
    match command {
        Command::Inspect { paths, symbols, .. } => run_inspect(&paths, symbols, &Config::load(&flags)?),
        Command::Rules { .. } => manual::list(&Config::load(&flags)?),
        Command::Explain { id, .. } => manual::explain(&id, &Config::load(&flags)?),
        Command::Test { paths, .. } => manual::test(&paths, color),
        Command::Generate { what } => print(&generate::generate(what)?).map(|()| CLEAN),
        Command::Auditwheel { arguments, .. } => {
            let repair = auditwheel::Repair::parse(arguments)?;
            let mut excluded = Options::default();
            excluded.scoped.external.clone_from(&repair.excluded);
            flags.push(excluded);
            let config = Config::load(&flags)?;
            match repair.run()? {
                auditwheel::Outcome::Wrote(wheels) => run_check(&wheels, &config),
                auditwheel::Outcome::Exited(code) => Ok(code),
            }
        }
    }
}

fn run_check(paths: &[PathBuf], config: &Config) -> Result<u8, Mistake> {
    output::protect_inputs(paths, config)?;
    start_threads(config)?;
    let bar = ProgressBar::new();
    let report = check::check(paths, config, &|name, done, total| bar.show(name, done, total));
    drop(bar);
    output::emit(&report, config)?;
    Ok(match report.findings.iter().any(|finding| finding.level >= config.fail_on) {
        _ if !report.gaps.unreadable.is_empty() => NOT_CHECKED,
        true => FINDINGS,
        false => CLEAN,
    })
}

fn run_inspect(paths: &[PathBuf], symbols: bool, config: &Config) -> Result<u8, Mistake> {
    start_threads(config)?;
    let as_json = config.format == Format::Json;
    let (mut gaps, mut inputs, mut texts) = (Gaps::default(), Vec::new(), Vec::new());
    let bar = ProgressBar::new();
    let reading = Reading {
        limits: &config.limits,
        sought: &[],
        progress: &|name, done, total| bar.show(name, done, total),
    };
    let mut unread = Inputs::new(paths, &reading);
    while let Some(distribution) = unread.next(&mut gaps) {
        let (links, id) = check::link(distribution, config);
        let subject = Subject { links: &links, id };
        if as_json {
            inputs.push(inspect::json(subject, symbols))
        } else {
            texts.push(inspect::text(subject, symbols))
        }
    }
    drop(bar);
    print(&match as_json {
        true => report::pretty(
            &json!({ "schema": 1, "inputs": inputs, "skipped": gaps.skipped, "unreadable": gaps.unreadable }),
        ),
        false => texts.join("\n") + &report::notes(&gaps),
    })?;
    Ok(if gaps.unreadable.is_empty() { CLEAN } else { NOT_CHECKED })
}

fn start_threads(config: &Config) -> Result<(), Mistake> {
    const MOST_JOBS: usize = 256;
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(DEFAULT_JOBS));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(config.jobs.unwrap_or_else(cores).min(MOST_JOBS));
    pool.build_global().map_err(|error| format!("cannot start threads: {error}; try --jobs 1").into())
}
