//! Plans until nothing is left, since one fix can show a further finding or make another fix safe.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::round::Plan;
use super::trial::{Edit, Trial, edits_offered};
use crate::config::Config;
use crate::elf::Linkage;
use crate::model::{Distribution, FileId};

/// Users' rules could undo each other's fixes for ever.
const MOST_ROUNDS: usize = 8;

/// What becomes of each file that changes. No set may hold the distribution.
pub fn planned_linkages(
    distribution: &mut Rc<Distribution>,
    is_possible: &dyn Fn(&Edit) -> bool,
    with_unsafe: bool,
    config: &Config,
) -> BTreeMap<FileId, Linkage> {
    let (mut trial, mut linkages) = (Trial::new(distribution, config), BTreeMap::new());
    for _ in 0..MOST_ROUNDS {
        let offered = trial.look(|subject| edits_offered(subject, config));
        let plan = Plan::new(trial.distribution, offered, is_possible, config);
        let further = if with_unsafe { plan.all } else { plan.safe };
        if further.is_empty() {
            break;
        }
        linkages.extend(further);
        trial.assume(linkages.clone());
    }
    linkages.retain(|file, linkage| *linkage != trial.original(*file));
    linkages
}
