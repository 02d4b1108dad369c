//! What the formats share: findings in groups, the probe's account, and the closing line.

use std::collections::{BTreeSet, HashMap};

use crate::check::Report;
use crate::model::finding::{Finding, Level};
use crate::probe::Probed;
use crate::support::choice::Choice;
use crate::support::gaps::{Gaps, Note};
use crate::support::pattern::file_name;
use crate::support::text::{counted, printable};

impl Report {
    pub(super) fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    pub(super) fn file_count(&self) -> usize {
        self.checked.iter().map(|input| input.files.len()).sum()
    }

    /// Findings of one input that share a rule, a level and a fix. Errors come first.
    pub(super) fn groups(&self) -> Vec<Vec<&Finding>> {
        let mut groups: Vec<Vec<&Finding>> = Vec::new();
        let mut places = HashMap::new();
        for finding in &self.findings {
            let place = *places
                .entry((&finding.input, &finding.rule, finding.level, &finding.help))
                .or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(finding);
        }
        for group in &mut groups {
            group.sort_by(|a, b| b.rank.cmp(&a.rank));
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group[0].level));
        groups
    }

    /// What the probe did and left out: one account for all files of an input that were treated alike.
    pub(super) fn probe_accounts(&self) -> Vec<Vec<String>> {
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
            let mut lines =
                vec![format!("{} back end, {}; {orders}; {calls}", probed.backend.name(), probed.host)];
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

    pub(super) fn closing_line(&self) -> String {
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

impl Gaps {
    /// Each note under its label, the skipped ones first.
    pub(super) fn labelled(&self) -> impl Iterator<Item = (&'static str, String)> {
        let skipped = self.skipped.iter().map(|note| ("skipped", note.sentence()));
        skipped.chain(self.unreadable.iter().map(|note| ("not checked", note.sentence())))
    }
}

impl Finding {
    pub(super) fn place(&self) -> String {
        place(&self.input, self.file.as_deref())
    }
}

impl<Kind> Note<Kind> {
    pub(super) fn sentence(&self) -> String {
        format!("{}: {}", place(&self.input, self.file.as_deref()), self.reason)
    }
}
