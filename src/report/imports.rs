//! What `doctor` says of imports: a verdict on each, the cause under it, and one repair at the end.

use std::collections::{HashMap, HashSet};

use crate::check::{ImportVerdict, Report};
use crate::imports::Verdict;
use crate::model::{Finding, Level};
use crate::support::{counted, first_few, gather, printable, sentence};

const INDENT: &str = "    ";

impl Report {
    /// Whether the lines on imports say what a finding says. There, `covers` holds for a whole distribution,
    /// and for the libraries and symbols that a failure names.
    pub(super) fn is_told_by_imports(&self) -> impl Fn(&Finding) -> bool {
        let (mut by_input, mut by_subject) = (HashMap::new(), HashSet::new());
        let by_module = self.findings_by_import();
        for import in &self.imports {
            for finding in by_module.get(&*import.module).into_iter().flatten() {
                for rule in &finding.covers {
                    let level =
                        by_input.entry((rule.as_str(), finding.input.as_str())).or_insert(finding.level);
                    *level = finding.level.max(*level);
                    by_subject
                        .extend(import.subjects.iter().map(|subject| (rule.as_str(), subject.as_str())));
                }
            }
        }
        move |finding| {
            finding.is_about_import && by_module.contains_key(&*finding.subject)
                || by_input
                    .get(&(&*finding.rule, &*finding.input))
                    .is_some_and(|level| finding.level <= *level)
                || by_subject.contains(&(&*finding.rule, &*finding.subject))
        }
    }

    fn findings_by_import(&self) -> HashMap<&str, Vec<&Finding>> {
        let modules = HashSet::<_>::from_iter(self.imports.iter().map(|import| &import.module));
        let findings = self
            .findings
            .iter()
            .filter(|finding| finding.is_about_import && modules.contains(&finding.subject));
        gather(findings.map(|finding| (finding.subject.as_str(), finding))).into_iter().collect()
    }

    pub(super) fn import_lines(&self) -> String {
        let by_module = self.findings_by_import();
        let findings = |import: &ImportVerdict| by_module.get(&*import.module).map_or(&[][..], Vec::as_slice);
        let (failing, others): (Vec<_>, Vec<_>) = self
            .imports
            .iter()
            .filter(|import| !findings(import).is_empty())
            .partition(|import| import.verdict == Verdict::Fails);
        // Two imports can each fail with the other.
        let leading = HashSet::<_>::from_iter(
            failing.iter().filter(|import| import.fails_with.is_none()).map(|import| &import.module),
        );
        let leader =
            |import: &&'_ ImportVerdict| import.fails_with.clone().filter(|module| leading.contains(module));
        let followers = HashMap::<_, _>::from_iter(gather(
            failing.iter().filter_map(|import| Some((leader(import)?, import.module.as_str()))),
        ));
        let mut lines = Vec::new();
        for import in failing.iter().filter(|import| leader(import).is_none()) {
            lines.push(format!("✗ import {} fails", import.module));
            let mut details = Vec::from_iter(
                findings(import)
                    .iter()
                    .flat_map(|finding| [sentence(&finding.message), finding.help.to_string()]),
            );
            details.extend(followers.get(&import.module).map(|modules| fail_with_it(modules)));
            lines.extend(
                details.into_iter().filter(|line| !line.is_empty()).map(|line| format!("{INDENT}{line}")),
            );
        }
        let mut findings_of_others = Vec::from_iter(others.iter().flat_map(|import| findings(import)));
        findings_of_others.sort_by_key(|finding| finding.level != Level::Error);
        for finding in findings_of_others {
            lines.push(format!(
                "{} {}",
                if finding.level == Level::Error { "✗" } else { "!" },
                finding.message
            ));
            lines.extend(
                Some(finding.help.to_string())
                    .filter(|help| !help.is_empty())
                    .map(|help| format!("{INDENT}{help}")),
            );
        }
        let working = self
            .imports
            .iter()
            .filter(|import| import.verdict == Verdict::Works && findings(import).is_empty())
            .count();
        if working > 0 {
            let packages = counted(working, if lines.is_empty() { "package" } else { "other package" });
            lines
                .push(format!("✓ {packages} with native code import{}", if working == 1 { "s" } else { "" }));
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn dockerfile(&self) -> Option<&[String]> {
        Some(&self.doctor.as_ref()?.image.as_ref()?.dockerfile)
    }

    pub(super) fn repair_commands(&self) -> impl Iterator<Item = String> {
        let commands = || self.repair.iter().map(|command| command.line.clone()).collect();
        self.dockerfile().map_or_else(commands, <[String]>::to_vec).into_iter().map(|line| printable(&line))
    }

    pub(super) fn repair_lines(&self) -> String {
        let commands =
            String::from_iter(self.repair_commands().map(|command| format!("{INDENT}{command}\n")));
        let place = if self.dockerfile().is_some() { ", add to the end of the Dockerfile" } else { "" };
        let notes = String::from_iter(self.repair_notes.iter().map(|note| printable(note) + "\n"));
        match (commands.is_empty(), notes.is_empty()) {
            (true, true) => String::new(),
            (true, false) => format!("\n{notes}"),
            (false, _) => format!("\n{notes}To repair{place}:\n{commands}"),
        }
    }

    /// An indented block, which no text from an input can end.
    pub(super) fn imports_markdown(&self) -> String {
        let text = self.import_lines() + &self.repair_lines();
        text.lines()
            .map(|line| format!("{INDENT}{line}\n"))
            .chain((!text.is_empty()).then(|| "\n".into()))
            .collect()
    }
}

fn fail_with_it(modules: &[&str]) -> String {
    const SHOWN: usize = 8;
    match modules {
        [only] => format!("{only} fails with it."),
        [first @ .., last] if modules.len() <= SHOWN => {
            format!("{} and {last} fail with it.", first.join(", "))
        }
        _ => format!("{} fail with it.", first_few(modules, SHOWN)),
    }
}
