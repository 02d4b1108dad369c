//! `elfcheck PATH...`

use std::path::PathBuf;

use super::command::{exit_code, start_threads};
use super::output::{self, ProgressBar};
use crate::check;
use crate::config::Config;
use crate::support::document::Mistake;

pub fn run(paths: &[PathBuf], config: &Config) -> Result<u8, Mistake> {
    output::protect_inputs(paths, config)?;
    start_threads(config)?;
    let bar = ProgressBar::new();
    let report = check::check(paths, config, &|name, done, total| bar.show(name, done, total));
    drop(bar);
    output::emit(&report, config)?;
    Ok(exit_code(&report.gaps, report.findings.iter().any(|finding| finding.level >= config.fail_on)))
}
