//! Which distributions an install command names, so that the installer leaves them alone.
//!
//! pip and uv replace whatever a new package's requirements call for, unless the command names the installed
//! version too. But naming a distribution also makes its requirements count. So one whose requirements are
//! not met, directly or in turn, cannot be named.

use std::collections::{BTreeMap, BTreeSet};

use super::inventory::Inventory;
use super::step::{Decision, conflict};
use crate::read::model::DistributionId;
use crate::read::requirements::{Requirement, regardless_of_markers};

#[derive(Default)]
pub struct Holds {
    pub named: Vec<DistributionId>,
    /// These cannot be named, and others require them. A second command puts each back if it has moved.
    pub put_back: Vec<DistributionId>,
    /// These are named though dependencies of theirs are absent, which the command then installs.
    pub incomplete: Vec<DistributionId>,
}

/// By distribution, a sentence on what is wrong with it or with one that it requires.
type Flaws = BTreeMap<DistributionId, String>;

/// `changes` are by project, `gone` are uninstalled first, and `is_seen` says what the installer sees.
pub fn holds(
    inventory: &Inventory,
    changes: &BTreeMap<String, Requirement>,
    gone: &BTreeSet<DistributionId>,
    is_seen: impl Fn(DistributionId) -> bool,
) -> Decision<Holds> {
    let movers = BTreeSet::from_iter(changes.keys().filter_map(|project| inventory.all.project(project)));
    let staying = inventory.python_packages().filter(|id| !movers.contains(id) && !gone.contains(id));
    let staying = BTreeSet::from_iter(staying);
    let (mut unmet, mut absent) = (Flaws::new(), Flaws::new());
    for &id in &staying {
        let label = inventory.label(id);
        if inventory.pin(id).is_none() || !is_seen(id) {
            unmet.insert(id, format!("{label} cannot be named to the installer"));
        }
        for requirement in inventory.requirements(id).iter().filter(|each| !changes.contains_key(&each.name))
        {
            let (flaws, state) = match inventory.all.project(&requirement.name) {
                _ if requirement.is_link => (&mut unmet, "from a URL".into()),
                Some(found) if gone.contains(&found) => (&mut unmet, "that another build replaces".into()),
                Some(found) if !inventory.is_python_package(found) => {
                    (&mut unmet, "that pip does not see".into())
                }
                Some(found) if inventory.admits(requirement, found) => continue,
                Some(found) => (&mut unmet, format!("beside {}", inventory.label(found))),
                None => match inventory.stand_in(&requirement.name) {
                    Some(found) => (&mut unmet, format!("beside {}", inventory.label(found))),
                    None => (&mut absent, String::new()),
                },
            };
            flaws.entry(id).or_insert_with(|| format!("{label} requires {} {state}", requirement.text()));
        }
    }
    spread_to_requirers(inventory, &mut unmet, &staying);
    spread_to_requirers(inventory, &mut absent, &staying);

    // What nothing requires yet, a new package is not likely to require either, unless it is a framework.
    let is_required = |id| inventory.requirers(id).next().is_some();
    let is_at_risk = |&id: &DistributionId| {
        inventory.is_framework(id) || (inventory.is_protected(id) && inventory.is_pips(id) && is_required(id))
    };
    if let Some((&id, flaw)) = unmet.iter().find(|(id, _)| is_at_risk(id)) {
        let wanted = Vec::from_iter(changes.values().map(Requirement::text)).join(" and ");
        return conflict(
            &format!("{flaw}, so an installer that fetches {wanted} may replace {}", inventory.label(id)),
            "Settle that first, or choose versions that fit and install them with --no-deps",
        );
    }
    let incomplete = Vec::from_iter(absent.keys().copied().filter(is_at_risk));
    for id in with_dependencies(inventory, &incomplete) {
        absent.remove(&id);
    }
    let unnamed = BTreeSet::from_iter(unmet.keys().chain(absent.keys()).copied());
    let mut free = free(inventory, &(&movers | gone), &unnamed);
    free.extend(left_by(inventory, gone));
    let mut holds = Holds { incomplete, ..Holds::default() };
    for id in staying.into_iter().filter(|id| !free.contains(id)) {
        if !unnamed.contains(&id) {
            holds.named.push(id);
        } else if is_required(id) && is_seen(id) && inventory.pin(id).is_some() {
            holds.put_back.push(id);
        }
    }
    Ok(holds)
}

fn spread_to_requirers(inventory: &Inventory, flaws: &mut Flaws, staying: &BTreeSet<DistributionId>) {
    let mut pending = Vec::from_iter(flaws.keys().copied());
    while let Some(id) = pending.pop() {
        for requirer in inventory.requirers(id).filter(|requirer| staying.contains(requirer)) {
            if !flaws.contains_key(&requirer) {
                flaws.insert(requirer, flaws[&id].clone());
                pending.push(requirer);
            }
        }
    }
}

fn with_dependencies(inventory: &Inventory, starts: &[DistributionId]) -> BTreeSet<DistributionId> {
    let (mut found, mut pending) = (BTreeSet::from_iter(starts.iter().copied()), starts.to_vec());
    while let Some(id) = pending.pop() {
        let required = inventory.requirements(id).iter().filter_map(|each| inventory.all.project(&each.name));
        pending.extend(required.filter(|&other| found.insert(other)));
    }
    found
}

/// What only the extras of builds that go can have brought, such as cuda-toolkit for one CUDA major.
fn left_by(inventory: &Inventory, gone: &BTreeSet<DistributionId>) -> Vec<DistributionId> {
    let requirements = gone.iter().flat_map(|&id| regardless_of_markers(&inventory.package(id).metadata));
    let is_left = |&id: &DistributionId| {
        let mut users = inventory.requirers(id).chain(inventory.linkers(id));
        !inventory.is_protected(id) && users.all(|user| gone.contains(&user))
    };
    requirements.filter_map(|each| inventory.all.project(&each.name)).filter(is_left).collect()
}

/// What may move along with the movers: what they pin, and what only they use.
fn free(
    inventory: &Inventory,
    movers: &BTreeSet<DistributionId>,
    unnamed: &BTreeSet<DistributionId>,
) -> BTreeSet<DistributionId> {
    // The requirement of a distribution that is not named would not count.
    let is_bounded = |&id: &DistributionId| !inventory.requirers(id).any(|other| unnamed.contains(&other));
    let mut free = movers.clone();
    free.extend(movers.iter().flat_map(|&id| inventory.with_pinned(id)).filter(is_bounded));
    let mut pending = Vec::from_iter(free.iter().copied());
    while let Some(id) = pending.pop() {
        for other in inventory.requirements(id).iter().filter_map(|each| inventory.all.project(&each.name)) {
            let mut users = inventory.requirers(other).chain(inventory.linkers(other));
            if !inventory.is_protected(other) && users.all(|user| free.contains(&user)) && free.insert(other)
            {
                pending.push(other);
            }
        }
    }
    free
}
