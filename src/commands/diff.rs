//! Checks two releases, and keeps only the findings that are new in the second.

use std::collections::HashSet;
use std::path::PathBuf;

use super::check::check_against;
use crate::lint::config::Config;
use crate::lint::{Compared, Report};
use crate::read::input::PackageKind;
use crate::read::model::{Finding, Level, Progress};
use crate::release::{Comparison, Snapshot, member_key, pair};
use crate::support::{ErrorKind, Skip, Unchecked, grouped, without_digits, without_versions};

pub fn diff(old: &[PathBuf], new: &[PathBuf], config: &Config, progress: &Progress) -> Report {
    let (hooks, mut snapshots) = (config.sought_symbols(), Vec::new());
    let earlier = check_against(old, false, config, progress, &mut |subject| {
        snapshots.push(Snapshot::of(subject, &hooks));
        Vec::new()
    });
    let are_two_files =
        snapshots.len() == 1 && [old, new].iter().all(|side| matches!(side, [only] if only.is_file()));
    let (mut compared, mut unchecked) = (Compared::default(), Unchecked::default());
    let mut report = check_against(new, false, config, progress, &mut |subject| {
        let snapshot = Snapshot::of(subject, &hooks);
        let candidates =
            snapshots.iter().filter_map(|old| Some((snapshot.identity.similarity(&old.identity)?, old)));
        let partner = candidates.max_by(|(a, _), (b, _)| a.cmp(b)).map(|(_, old)| old);
        let partner = partner.or(snapshots.first().filter(|_| are_two_files));
        let comparison = partner.map(|old| Comparison::of(old, &snapshot));
        refuse_unknown_targets(partner.into_iter().chain([&snapshot]), &mut unchecked);
        if comparison.is_none() {
            unchecked.skip(
                &snapshot.summary.input,
                None,
                Skip::Unpaired,
                "no old input has its name, variant and platform, so all its findings are new",
            );
        }
        let changes = comparison.as_ref().map(|comparison| comparison.changes.clone()).unwrap_or_default();
        compared.comparisons.extend(comparison);
        changes
    });
    let paired: HashSet<_> = compared.comparisons.iter().map(|comparison| &comparison.old).collect();
    for input in snapshots.iter().map(|old| &old.summary.input).filter(|input| !paired.contains(input)) {
        unchecked.skip(input, None, Skip::Unpaired, "no new input was paired with it");
    }
    // A rule that cannot be decided for the old release does not stop the comparison.
    unchecked.unreadable.extend(
        earlier
            .unchecked
            .unreadable
            .into_iter()
            .filter(|note| !matches!(note.kind, ErrorKind::Undecided | ErrorKind::CannotProbe)),
    );
    if paired.is_empty() && unchecked.unreadable.is_empty() && report.unchecked.unreadable.is_empty() {
        let reason = "nothing was compared: no new input with ELF files has the name, variant and platform \
                     of an old one";
        unchecked.refuse(&new[0].to_string_lossy(), None, ErrorKind::NothingToCheck.because(reason));
    }
    report.unchecked.absorb(unchecked);
    subtract(&mut report, earlier.findings, &mut compared);
    Report { diff: Some(compared), ..report }
}

/// A GPU that such a file has lost would go unseen.
fn refuse_unknown_targets<'a>(snapshots: impl Iterator<Item = &'a Snapshot>, unchecked: &mut Unchecked) {
    for summary in snapshots.map(|snapshot| &snapshot.summary) {
        for file in &summary.runs_on.unknown_files {
            let reason = "its GPUs cannot be compared, since the targets of its device code are unknown";
            unchecked.refuse(&summary.input, Some(file), ErrorKind::Undecided.because(reason));
        }
    }
}

fn subtract(report: &mut Report, earlier: Vec<Finding>, compared: &mut Compared) {
    let single: HashSet<_> = report
        .checked
        .iter()
        .filter(|input| input.kind == PackageKind::File)
        .map(|input| &input.input)
        .collect();
    let [old_places, new_places] =
        [&earlier, &report.findings].map(|all| grouped(all.iter().map(|finding| &finding.input).zip(0..)));
    let (mut known, mut matched) = (HashSet::new(), HashSet::new());
    for Comparison { old, new, .. } in &compared.comparisons {
        let [before, after] =
            [old_places.get(old), new_places.get(new)].map(|places| places.map_or(&[][..], Vec::as_slice));
        let faults = |findings: &[Finding], places: &[usize]| {
            Vec::from_iter(places.iter().map(|&place| FindingKey::of(&findings[place], single.contains(new))))
        };
        let partners =
            pair(&faults(&earlier, before), &faults(&report.findings, after), FindingKey::across_releases);
        for (partner, place) in partners.into_iter().zip(after) {
            known.extend(partner.map(|_| *place));
            matched.extend(partner.map(|partner| before[partner]));
        }
    }
    let paired: HashSet<_> = compared.comparisons.iter().map(|comparison| &comparison.old).collect();
    let gone = earlier
        .into_iter()
        .enumerate()
        .filter(|(place, finding)| !matched.contains(place) && paired.contains(&finding.input));
    compared.gone = gone.map(|(_, finding)| finding).collect();
    compared.unchanged = known.len();
    let numbered = std::mem::take(&mut report.findings).into_iter().enumerate();
    report.findings =
        numbered.filter(|(place, _)| !known.contains(place)).map(|(_, finding)| finding).collect();
}

/// The identity of a finding across releases. A warning that has become an error is a new finding.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FindingKey {
    rule: String,
    level: Level,
    file: Option<String>,
    subject: String,
}

impl FindingKey {
    fn of(finding: &Finding, is_single_file: bool) -> Self {
        let file = finding.file.clone().filter(|_| !is_single_file);
        Self { rule: finding.rule.clone(), level: finding.level, file, subject: finding.subject.clone() }
    }

    /// Digits are dropped only from paths and library names. Elsewhere a number may be the fault, as a GPU's
    /// is.
    fn across_releases(&self) -> Self {
        let subject = match &self.subject {
            path if path.contains('/') => without_digits(&without_versions(path)),
            name if name.contains(".so") => member_key(name),
            other => other.clone(),
        };
        Self { file: self.file.as_deref().map(member_key), subject, ..self.clone() }
    }
}
