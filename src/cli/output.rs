//! Where reports go: stdout, files, and the step summary.

use std::fs::{self, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use crate::lint::Report;
use crate::lint::config::{Color, Config, Format, Options};
use crate::report;
use crate::support::UsageError;

pub fn use_color(choice: Color, stream: &impl IsTerminal) -> bool {
    let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
    choice == Color::Always || (choice == Color::Auto && stream.is_terminal() && !is_declined)
}

/// A reader that has gone away, as `head` does, is no error and leaves the verdict alone.
pub fn print(text: &str) -> Result<(), UsageError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(()),
    }
}

pub fn print_error(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn print_usage_error(usage_error: &UsageError, flags: &[Options]) {
    let choice = flags.iter().rev().find_map(|group| group.color).unwrap_or_default();
    print_error(&report::usage_error(usage_error, use_color(choice, &io::stderr())));
}

pub fn emit(report: &Report, config: &Config) -> Result<(), UsageError> {
    let failed =
        |path: &Path, error: io::Error| UsageError::from(format!("cannot write {}: {error}", path.display()));
    let printed = print(&report::render(report, config.format, use_color(config.color, &io::stdout())));
    for output in &config.outputs {
        let folder = output.path.parent().map_or(Ok(()), fs::create_dir_all);
        let written =
            folder.and_then(|()| fs::write(&output.path, report::render(report, output.format, false)));
        written.map_err(|error| failed(&output.path, error))?;
    }
    let summary = std::env::var_os("GITHUB_STEP_SUMMARY")
        .filter(|path| !path.is_empty() && config.format == Format::Github);
    if let Some(path) = summary {
        let file = OpenOptions::new().append(true).create(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(report::step_summary(report).as_bytes()));
        written.map_err(|error| failed(path.as_ref(), error))?;
    }
    printed
}
