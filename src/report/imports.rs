//! What `doctor` says of imports: a verdict on each, the cause under it, and one repair at the end.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ptr;

use itertools::Itertools;

use crate::engine::imports::Verdict;
use crate::lint::{ImportVerdict, Report};
use crate::read::model::{Finding, Level, Stops};
use crate::support::{counted, first_few, gather, printable, sentence};

const INDENT: &str = "    ";

type FindingsByModule<'a> = HashMap<&'a str, Vec<&'a Finding>>;

impl Report {
    pub(super) fn import_lines(&self) -> String {
        let pairs = self
            .findings
            .iter()
            .flat_map(|each| each.effect.imports.iter().map(move |module| (&**module, each)));
        let by_module = FindingsByModule::from_iter(gather(pairs));
        let mut lines = self.failure_lines(&by_module);
        lines.extend(self.shortcoming_lines());
        let is_sound = |import: &&ImportVerdict| {
            import.verdict == Verdict::Works && !by_module.contains_key(&*import.module)
        };
        let working = self.imports.iter().filter(is_sound).count();
        if working > 0 {
            let packages = counted(working, if lines.is_empty() { "package" } else { "other package" });
            lines
                .push(format!("✓ {packages} with native code import{}", if working == 1 { "s" } else { "" }));
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    /// An import that fails with another stands under that one, and has lines only for its further faults.
    fn failure_lines(&self, by_module: &FindingsByModule) -> Vec<String> {
        let failing = self.imports.iter().filter(|import| import.verdict == Verdict::Fails);
        let failing = Vec::from_iter(failing.filter(|import| by_module.contains_key(&*import.module)));
        // Two imports can each fail with the other.
        let leading = failing.iter().filter(|import| import.fails_with.is_none());
        let leading = HashSet::<_>::from_iter(leading.map(|import| import.module.as_str()));
        let leader = |import: &ImportVerdict| leading.get(import.fails_with.as_deref()?).copied();
        let pairs = failing.iter().filter_map(|import| Some((leader(import)?, import.module.as_str())));
        let followers = HashMap::<_, _>::from_iter(gather(pairs));
        let (mut lines, mut told) = (Vec::new(), HashSet::new());
        for import in failing.iter().sorted_by_key(|import| leader(import).is_some()) {
            let mut findings = by_module[&*import.module].clone();
            findings.retain(|finding| {
                finding.effect.stops == Some(Stops::Import)
                    && (told.insert(ptr::from_ref(*finding)) || leader(import).is_none())
            });
            if findings.is_empty() {
                continue;
            }
            lines.push(format!("✗ import {} fails", import.module));
            let details =
                findings.iter().flat_map(|finding| [sentence(&finding.message), finding.help.to_string()]);
            let details = details.chain(followers.get(&*import.module).map(|modules| fail_with_it(modules)));
            lines.extend(
                details.filter(|line| !line.is_empty()).unique().map(|line| format!("{INDENT}{line}")),
            );
        }
        lines
    }

    /// A warning about an optional file gets no advice here.
    fn shortcoming_lines(&self) -> Vec<String> {
        let is_shortcoming = |finding: &&Finding| {
            self.doctor.is_some()
                && !finding.effect.imports.is_empty()
                && finding.effect.stops != Some(Stops::Import)
        };
        let mut lines = Vec::new();
        for finding in self.findings.iter().filter(is_shortcoming).sorted_by_key(|each| Reverse(each.level)) {
            let (is_error, help) = (finding.level == Level::Error, finding.help.to_string());
            lines.push(format!("{} {}", if is_error { "✗" } else { "!" }, finding.message));
            if !help.is_empty() && (is_error || finding.effect.stops != Some(Stops::Part)) {
                lines.push(format!("{INDENT}{help}"));
            }
        }
        lines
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
