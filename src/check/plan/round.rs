//! Which of a distribution's fixes work, and which of those are safe.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::safety::Baseline;
use super::trial::{Edit, Trial, edits_offered};
use crate::config::Config;
use crate::elf::Linkage;
use crate::model::fix::Fix;
use crate::model::{Distribution, FileId};

/// For one file. Each edit costs a pass over its entries, and no linker writes so many faults.
const MOST_EDITS: usize = 256;

pub struct Plan {
    /// Each edit that mends its finding, and why it is unsafe, if it is.
    pub edits: BTreeMap<Edit, Option<String>>,
    /// What the safe ones make of each file that they change.
    pub safe: BTreeMap<FileId, Linkage>,
    /// The same for all.
    pub all: BTreeMap<FileId, Linkage>,
}

impl Plan {
    /// No set may hold the distribution.
    pub fn new(
        distribution: &mut Rc<Distribution>,
        mut offered: BTreeSet<Edit>,
        is_possible: &dyn Fn(&Edit) -> bool,
        config: &Config,
    ) -> Self {
        let is_damaged = Vec::from_iter(
            distribution
                .files
                .iter()
                .map(|file| !file.elf.defects.is_empty() || !file.elf.kind.runs_on_host()),
        );
        let mut trial = Trial::new(distribution, config);
        let is_sound = |trial: &Trial, edit: &Edit| {
            let is_text = edit.0.try_map(|text| if text.contains('\0') { Err(()) } else { Ok(()) }).is_ok();
            is_text && is_possible(edit) && !is_damaged[edit.1.index()] && !trial.outcome([edit]).is_empty()
        };
        let mut counts = BTreeMap::<_, usize>::new();
        offered.iter().for_each(|(_, file)| *counts.entry(*file).or_default() += 1);
        offered.retain(|edit| counts[&edit.1] <= MOST_EDITS && is_sound(&trial, edit));
        let renamed =
            BTreeSet::from_iter(offered.iter().filter(|edit| is_rename(edit)).map(|(_, file)| *file));
        let mut sequels = BTreeSet::new();
        if !renamed.is_empty() {
            // A name that has lost its folder may need a search path.
            sequels = trial.after(&offered, |subject| edits_offered(subject, config));
            sequels.retain(|edit| {
                renamed.contains(&edit.1)
                    && is_addition(edit)
                    && !offered.contains(edit)
                    && is_sound(&trial, edit)
            });
            offered.extend(sequels.iter().cloned());
        }
        if offered.iter().any(is_addition) {
            let remaining = trial.after(&offered, |subject| edits_offered(subject, config));
            offered.retain(|edit| !remaining.contains(edit));
        }

        let (mut safe, mut risks) = (offered.clone(), BTreeMap::new());
        if !safe.is_empty() {
            let before = trial.after(&BTreeSet::new(), |subject| Baseline::of(subject, config));
            while let Some(found) =
                Some(unsafe_among(&mut trial, &before, &safe)).filter(|found| !found.is_empty())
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
fn unsafe_among(trial: &mut Trial, before: &Baseline, edits: &BTreeSet<Edit>) -> BTreeMap<Edit, String> {
    const FEW: usize = 8;
    let (mut risks, changes): (BTreeMap<_, _>, _) = trial.after(edits, |after| {
        let lost =
            edits.iter().filter_map(|edit| Some((edit.clone(), before.lost_search_path(after, edit)?)));
        (lost.collect(), before.changes(after))
    });
    if risks.is_empty() && changes.len() > FEW {
        // Too many to find by trial. Mostly it is a file's own new entry that harms it.
        let blame = |edit: &Edit| Some((edit.clone(), changes.get(&Some(edit.1))?.clone()));
        risks.extend(edits.iter().filter(|edit| is_addition(edit)).filter_map(blame));
        if risks.is_empty() {
            risks.extend(edits.iter().filter_map(blame));
        }
    }
    if !risks.is_empty() || changes.is_empty() {
        return risks;
    }
    // Halving finds the few that do harm without a trial for each of the rest.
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
