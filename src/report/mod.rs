//! A run's result, and its formats. They see findings and nothing else.

mod advice;
mod github;
mod human;
mod json;
mod sarif;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Gaps, Level, Note};
use crate::pattern::file_name;
use crate::probe::Probed;
use crate::text::{counted, printable};
use advice::advice;
pub use github::step_summary;
pub use human::{mistake, notes};
pub use json::pretty;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Human,
    Json,
    Sarif,
    Github,
}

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
    pub kind: &'static str,
    pub files: Vec<String>,
    pub expectations: Vec<String>,
}

pub struct RuleText {
    pub id: String,
    pub level: Level,
    pub summary: String,
    pub docs: String,
}

impl Report {
    pub fn render(&self, format: Format, color: bool) -> String {
        match format {
            Format::Human => human::render(self, color),
            Format::Json => json::render(self),
            Format::Sarif => sarif::render(self),
            Format::Github => github::render(self),
        }
    }

    fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    fn file_count(&self) -> usize {
        self.checked.iter().map(|input| input.files.len()).sum()
    }

    /// Findings of one input that share a rule, a level and a fix. Errors come first.
    fn groups(&self) -> Vec<Vec<&Finding>> {
        let mut groups: Vec<Vec<&Finding>> = Vec::new();
        let mut places = HashMap::new();
        for finding in &self.findings {
            let place = *places
                .entry((&finding.input, &finding.rule, finding.level, &finding.help))
                .or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(finding);
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group[0].level));
        groups
    }

    /// What the probe did and left out: one account for all files of an input that were treated alike.
    fn probe_accounts(&self) -> Vec<Vec<String>> {
        let mut accounts: Vec<(&Probed, Vec<String>, usize)> = Vec::new();
        for probed in &self.probes {
            let orders: BTreeSet<_> = probed.runs.iter().map(|run| run.order.name()).collect();
            let rounds = probed.runs.iter().map(|run| run.rounds).max().unwrap_or(0);
            let calls = if probed.native_calls {
                counted(rounds.into(), "round")
            } else {
                "no native call was made".into()
            };
            let orders = orders.into_iter().collect::<Vec<_>>().join(" and ");
            let mut lines = vec![format!("{} back end, {}; {orders}; {calls}", probed.backend, probed.host)];
            lines.extend(probed.not_checked.iter().map(|gap| format!("could not check {gap}")));
            match accounts.iter_mut().find(|(first, known, _)| first.input == probed.input && *known == lines)
            {
                Some((.., count)) => *count += 1,
                None => accounts.push((probed, lines, 1)),
            }
        }
        let account = |(first, lines, count): (&Probed, Vec<String>, usize)| {
            let others =
                if count > 1 { format!(" and {}", counted(count - 1, "more file")) } else { String::new() };
            [format!("probed {}{others}", place(&first.input, Some(&first.file)))]
                .into_iter()
                .chain(lines)
                .collect()
        };
        accounts.into_iter().map(account).collect()
    }

    fn closing_line(&self) -> String {
        let mut expectations: Vec<&str> = Vec::new();
        for expectation in self.checked.iter().flat_map(|input| &input.expectations) {
            if !expectations.contains(&expectation.as_str()) {
                expectations.push(expectation);
            }
        }
        let against = match expectations[..] {
            [] => "with no expectations set".into(),
            _ => format!("against {}", expectations.join(", ")),
        };
        let mut tally =
            vec![counted(self.count(Level::Error), "error"), counted(self.count(Level::Warning), "warning")];
        let others = [
            (self.ignored, "ignored"),
            (self.gaps.skipped.len(), "skipped"),
            (self.gaps.unreadable.len(), "not checked"),
        ];
        tally.extend(
            others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")),
        );
        let (files, inputs) = (counted(self.file_count(), "ELF file"), counted(self.checked.len(), "input"));
        printable(&format!("Checked {files} in {inputs} {against}: {}.", tally.join(", ")))
    }
}

/// An input and a file in it, as one phrase.
fn place(input: &str, file: Option<&str>) -> String {
    match file.filter(|file| *file != file_name(input)) {
        Some(file) => format!("{input}: {file}"),
        None => input.into(),
    }
}

impl Finding {
    fn place(&self) -> String {
        place(&self.input, self.file.as_deref())
    }
}

impl Note {
    fn sentence(&self) -> String {
        format!("{}: {}", place(&self.input, self.file.as_deref()), self.reason)
    }
}
