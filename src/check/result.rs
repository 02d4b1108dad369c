//! The result of a run, which is all that a report sees.

use std::path::PathBuf;

use serde::Serialize;

use crate::input::Kind;
use crate::model::finding::{Finding, Level};
use crate::probe::Probed;
use crate::support::gaps::Gaps;

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub checked: Vec<Checked>,
    pub gaps: Gaps,
    pub probes: Vec<Probed>,
    /// Warnings about the configuration. They leave the exit code alone.
    pub notices: Vec<String>,
    pub ignored: usize,
    pub rules: Vec<RuleText>,
    pub config: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Checked {
    pub input: String,
    pub kind: Kind,
    pub files: Vec<String>,
    pub expectations: Vec<String>,
}

pub struct RuleText {
    pub id: String,
    pub level: Level,
    pub summary: String,
    pub docs: String,
}
