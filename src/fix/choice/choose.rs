//! Chooses the edits that remove their findings, and sorts them into safe and unsafe.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::safety::Baseline;
use super::trial::{Edit, Trial, edits_offered};
use crate::engine::resolve::{DependencyGraph, DistView};
use crate::lint::config::Config;
use crate::read::elf::Linkage;
use crate::read::model::{FileId, Fix};

/// For one file. Each edit costs a pass over its entries, and no linker writes so many faults.
const MOST_EDITS: usize = 256;

pub struct ChosenEdits {
    /// Each edit that removes its finding, with the reason if the edit is unsafe.
    pub edits: BTreeMap<Edit, Option<String>>,
    /// The new linkage of each file that the safe edits change.
    pub safe: BTreeMap<FileId, Linkage>,
    /// The new linkage of each file when the unsafe edits are made too.
    pub all: BTreeMap<FileId, Linkage>,
}

impl ChosenEdits {
    pub fn new(
        subject: DistView,
        mut offered: BTreeSet<Edit>,
        is_possible: &dyn Fn(&Edit) -> bool,
        config: &Config,
    ) -> Self {
        let trial = Trial::new(subject);
        let is_sound = |edit: &Edit| {
            let elf = &subject.set()[edit.1].elf;
            let is_text = edit.0.try_map(|text| if text.contains('\0') { Err(()) } else { Ok(()) }).is_ok();
            is_text
                && is_possible(edit)
                && elf.defects.is_empty()
                && elf.kind.runs_on_host()
                && !trial.outcome([edit]).is_empty()
        };
        let counts = offered.iter().counts_by(|(_, file)| *file);
        offered.retain(|edit| counts[&edit.1] <= MOST_EDITS && is_sound(edit));
        let renamed =
            BTreeSet::from_iter(offered.iter().filter(|edit| is_rename(edit)).map(|(_, file)| *file));
        let mut sequels = BTreeSet::new();
        if !renamed.is_empty() {
            // A name that has lost its folder may need a search path.
            sequels = trial.after(&offered, |after| edits_offered(after.view, config));
            sequels.retain(|edit| {
                renamed.contains(&edit.1) && is_addition(edit) && !offered.contains(edit) && is_sound(edit)
            });
            offered.extend(sequels.iter().cloned());
        }
        if offered.iter().any(is_addition) {
            let remaining = trial.after(&offered, |after| edits_offered(after.view, config));
            offered.retain(|edit| !remaining.contains(edit));
        }

        let (mut safe, mut risks) = (offered.clone(), BTreeMap::new());
        if !safe.is_empty() {
            let before = Baseline::of(subject, config);
            while let Some(found) =
                Some(unsafe_among(&trial, &before, &safe)).filter(|found| !found.is_empty())
            {
                risks.extend(found);
                let still_renamed = BTreeSet::from_iter(
                    safe.iter()
                        .filter(|edit| is_rename(edit) && !risks.contains_key(edit))
                        .map(|edit| edit.1),
                );
                safe.retain(|edit| {
                    !risks.contains_key(edit) && (!sequels.contains(edit) || still_renamed.contains(&edit.1))
                });
            }
        }
        let (safe, all) = (trial.outcome(&safe), trial.outcome(&offered));
        Self {
            safe,
            all,
            edits: offered.into_iter().map(|edit| (edit.clone(), risks.remove(&edit))).collect(),
        }
    }
}

fn is_rename((fix, _): &Edit) -> bool {
    matches!(fix, Fix::ReplaceNeeded { .. })
}

fn is_addition((fix, _): &Edit) -> bool {
    matches!(fix, Fix::AddEntry(_))
}

/// Empty only where the edits are safe together.
fn unsafe_among(trial: &Trial, before: &Baseline, edits: &BTreeSet<Edit>) -> BTreeMap<Edit, String> {
    const FEW: usize = 8;
    let (mut risks, changes): (BTreeMap<_, _>, _) = trial.after(edits, |after| {
        let lost =
            edits.iter().filter_map(|edit| Some((edit.clone(), before.lost_search_path(after, edit)?)));
        (lost.collect(), before.changes(after))
    });
    if risks.is_empty() && changes.len() > FEW {
        // There are too many changes to bisect. The usual cause is the changed file's own new entry.
        let blame = |edit: &Edit| Some((edit.clone(), changes.get(&Some(edit.1))?.clone()));
        risks.extend(edits.iter().filter(|edit| is_addition(edit)).filter_map(blame));
        if risks.is_empty() {
            risks.extend(edits.iter().filter_map(blame));
        }
    }
    if !risks.is_empty() || changes.is_empty() {
        return risks;
    }
    // Bisection finds the few harmful edits without a trial for each edit.
    let (all, mut kept) = (Vec::from_iter(edits.iter().cloned()), BTreeSet::new());
    let mut batches = vec![&all[..]];
    while let Some(batch) = batches.pop() {
        let with_batch = kept.iter().chain(batch).cloned().collect();
        match (trial.after(&with_batch, |after| before.changes(after).into_values().next()), batch) {
            (None, _) => kept = with_batch,
            (Some(reason), [only]) => risks.extend([(only.clone(), reason)]),
            (Some(_), _) => batches.extend([&batch[batch.len() / 2..], &batch[..batch.len() / 2]]),
        }
    }
    risks
}

/// The new linkage of each file that changes. One fix can show a further finding or make another fix safe, so
/// this chooses until nothing is left.
pub fn chosen_linkages(
    original: DistView,
    is_possible: &dyn Fn(&Edit) -> bool,
    with_unsafe: bool,
    config: &Config,
) -> BTreeMap<FileId, Linkage> {
    /// Users' rules could undo each other's fixes for ever.
    const MOST_ROUNDS: usize = 8;
    let (mut linkages, mut edited) = (BTreeMap::new(), None);
    for _ in 0..MOST_ROUNDS {
        let subject = edited.as_ref().map_or(original, DependencyGraph::input);
        let chosen = ChosenEdits::new(subject, edits_offered(subject, config), is_possible, config);
        let further = if with_unsafe { chosen.all } else { chosen.safe };
        if further.is_empty() {
            break;
        }
        linkages.extend(further);
        edited = Some(original.overlay(&linkages));
    }
    linkages.retain(|file, linkage| *linkage != original.set()[*file].elf.linkage());
    linkages
}
