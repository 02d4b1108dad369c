//! Which of two distributions that do not fit each other moves: the one that disagrees with the rest.

use itertools::Itertools;

use super::inventory::{Inventory, Site};
use super::step::{Decision, NoCommand, PackageChange, RepairStep, conflict};
use super::torch;
use crate::engine::imports::{Misfit, MisfitKind};
use crate::engine::provider;
use crate::read::model::DistributionId;
use crate::read::package_data;
use crate::read::requirements::{Requirement, Versions};
use crate::read::scan::abi::abis;

enum Move {
    To(Requirement),
    /// Some version would fit. The text follows "since".
    Barred(String),
    /// No version is known to fit.
    Unknown,
}

pub fn reconcile(inventory: &Inventory, misfit: &Misfit) -> Decision {
    let &Misfit { user, provider, .. } = misfit;
    let is_known = |id| inventory.is_python_package(id) && inventory.pin(id).is_some();
    if user == provider || !is_known(user) || !is_known(provider) {
        return Err(NoCommand::Unknown);
    }
    let (user_label, provider_label) = (inventory.label(user), inventory.label(provider));
    let step = |subject, requirement: Requirement, fits, note| {
        RepairStep::Change(PackageChange { requirement: requirement.simplified(), subject, fits, note })
    };
    let change = |subject, requirement: Requirement, fits, note| {
        let along = moving_away(inventory, subject, user).into_iter().filter(|(requirer, _)| {
            let own = inventory.requirement_on(*requirer, subject);
            own.is_some_and(|own| !requirement.versions.subset_of(&own.versions))
        });
        let mut steps = Vec::from_iter(along.map(|(requirer, target)| step(requirer, target, None, None)));
        steps.push(step(subject, requirement, fits, note));
        Ok(steps)
    };
    let (of_user, of_provider) = (move_user(inventory, misfit)?, move_provider(inventory, misfit));
    let is_user_odd = is_ruled_out(inventory, user);
    // A package that is built for each release of a framework is the smaller thing to move.
    let follows_framework = inventory.is_framework(provider)
        && (package_data::companion(&inventory.project(user)).is_some()
            || inventory.requirement_on(user, provider).is_some_and(|own| own.pins_minor()));
    match (of_user, of_provider) {
        (Move::To(requirement), _) if is_user_odd => change(user, requirement, None, None),
        (Move::To(requirement), Move::Barred(reason)) if !follows_framework => {
            let note = format!("{user_label} moves and {provider_label} stays, since {reason}.");
            change(user, requirement, Some(provider), Some(note))
        }
        (Move::To(requirement), other) if follows_framework || matches!(other, Move::Unknown) => {
            change(user, requirement, Some(provider), None)
        }
        (_, Move::To(requirement)) => {
            let note = format!(
                "This replaces {provider_label}, since {user_label} needs another version and nothing \
                 that is installed needs this one."
            );
            change(provider, requirement, None, inventory.is_framework(provider).then_some(note))
        }
        (of_user, of_provider) => {
            let stays = |label: &str, barred| match barred {
                Move::Barred(reason) => Some(format!("{label} must stay, since {reason}")),
                Move::To(_) | Move::Unknown => None,
            };
            let reasons = [stays(&provider_label, of_provider), stays(&user_label, of_user)];
            let reasons = Vec::from_iter(reasons.into_iter().flatten());
            if reasons.is_empty() {
                return Err(NoCommand::Unknown);
            }
            let choices = format!(
                "Get or build {} for {provider_label}, or give it an environment with the {} that it needs",
                inventory.project(user),
                inventory.project(provider)
            );
            conflict(&reasons.join("; and "), &choices)
        }
    }
}

/// Whether the others' requirements exclude the installed version.
fn is_ruled_out(inventory: &Inventory, id: DistributionId) -> bool {
    let project = inventory.project(id);
    let bound = Vec::from_iter(inventory.companion_bound(&project));
    inventory.all.joint_requirement(&project, bound).is_some_and(|joint| !inventory.admits(&joint, id))
}

/// The requirers of a distribution that the others rule out, each with the versions that it must move to.
/// What such a one requires today binds no repair, as when an upgrade of it has pulled the distribution
/// along.
fn moving_away(
    inventory: &Inventory,
    id: DistributionId,
    user: DistributionId,
) -> Vec<(DistributionId, Requirement)> {
    let can_move = |other| !inventory.is_protected(other) && inventory.site(other) == inventory.site(id);
    let requirers = inventory.requirers(id).unique().filter(|&other| other != user && can_move(other));
    let target = |other| {
        let joint = inventory.all.joint_requirement(&inventory.project(other), Vec::new())?;
        let is_free = inventory.linkers(other).next().is_none();
        (is_free && !inventory.admits(&joint, other) && !joint.versions.is_empty() && !joint.is_link)
            .then_some((other, joint))
    };
    requirers.filter_map(target).collect()
}

fn is_all_newer(inventory: &Inventory, requirement: &Requirement, id: DistributionId) -> bool {
    let older = inventory.version(id).map(|version| Versions::strictly_lower_than(version.only_release()));
    older.is_some_and(|older| requirement.versions.is_disjoint(&older))
}

/// Whether a release of the user that fits is newer than the installed one. `None` where nothing tells.
fn needs_newer_user(inventory: &Inventory, misfit: &Misfit) -> Option<bool> {
    let &Misfit { user, provider, kind, .. } = misfit;
    let own = inventory.requirement_on(user, provider);
    if let Some(unmet) = own.as_ref().filter(|own| !inventory.admits(own, provider)) {
        return Some(!is_all_newer(inventory, unmet, provider));
    }
    // It is the right release then, in another build.
    if own.is_some_and(|own| own.pins_minor()) {
        return None;
    }
    match kind {
        MisfitKind::TorchRelease => torch::needs_newer_user(inventory, user, provider),
        // The requirement's lower bound is met, so the name was more likely dropped than not yet added.
        MisfitKind::OldAbi | MisfitKind::OlderCuda | MisfitKind::Name => Some(true),
        MisfitKind::Soname | MisfitKind::Symbols | MisfitKind::NewerCuda | MisfitKind::Requirement => None,
    }
}

fn move_user(inventory: &Inventory, misfit: &Misfit) -> Decision<Move> {
    let (user, project) = (misfit.user, inventory.project(misfit.user));
    let version = inventory.version(user).ok_or(NoCommand::Unknown)?.without_local();
    let direction = needs_newer_user(inventory, misfit).and_then(|newer| {
        Requirement::parse(&format!("{project}{}{version}", if newer { ">" } else { "<" }))
    });
    if direction.is_none() && !is_ruled_out(inventory, user) {
        return Ok(Move::Unknown);
    }
    let wanted = Vec::from_iter(direction.into_iter().chain(inventory.companion_bound(&project)));
    let is_dependency = |id| id == misfit.provider;
    let bounded = bounded(inventory, user, user, wanted);
    let Move::To(requirement) = &bounded else { return Ok(bounded) };
    if let Some(reason) = objection(inventory, user, requirement, is_dependency) {
        return Ok(Move::Barred(reason));
    }
    torch::check_index(inventory, &project)?;
    Ok(bounded)
}

fn move_provider(inventory: &Inventory, misfit: &Misfit) -> Move {
    let &Misfit { user, provider, kind, .. } = misfit;
    let project = inventory.project(provider);
    let mut wanted = Vec::from_iter(misfit.wanted.as_deref().and_then(Requirement::parse));
    let lines = inventory.all.requirements_on(&project).iter().map(|(_, each)| each);
    let is_admitted = lines.chain(&wanted).all(|each| inventory.admits(each, provider));
    // Another CUDA is another build, which no requirement names.
    let is_other_build = matches!(kind, MisfitKind::OlderCuda | MisfitKind::NewerCuda);
    if is_other_build || (is_admitted && kind != MisfitKind::TorchRelease) {
        return Move::Unknown;
    }
    if let Some(python) = inventory.environment.python().filter(|_| kind == MisfitKind::OldAbi)
        && let Some(abi) = abis().iter().find(|abi| abi.project == project && abi.last_python < python.minor)
    {
        return Move::Barred(format!("{project}{} has no wheel for Python 3.{}", abi.versions, python.minor));
    }
    let is_torch = project == provider::torch::NAME;
    if is_torch && let Move::To(_) | Move::Unknown = bounded(inventory, provider, user, wanted.clone()) {
        match torch::release_for(inventory, misfit) {
            Ok(Some(release)) => wanted.push(release),
            Ok(None) => return Move::Unknown,
            Err(reason) => return Move::Barred(reason),
        }
    }
    let bounded = bounded(inventory, provider, user, wanted);
    let Move::To(requirement) = &bounded else { return bounded };
    // A newer library of the same SONAME serves the users of the older one.
    let is_compatible = kind != MisfitKind::Soname && is_all_newer(inventory, requirement, provider);
    let is_served = |other| match is_torch && inventory.linkers(provider).any(|linker| linker == other) {
        true => torch::is_indexed(inventory, other),
        false => is_compatible || other == user,
    };
    objection(inventory, provider, requirement, is_served).map_or(bounded, Move::Barred)
}

/// The versions that all lasting requirements admit, and `wanted` too.
fn bounded(
    inventory: &Inventory,
    id: DistributionId,
    user: DistributionId,
    wanted: Vec<Requirement>,
) -> Move {
    if let Some(origin) = inventory.origin(id) {
        return Move::Barred(format!("it {origin}"));
    }
    match inventory.site(id) {
        Site::Own | Site::User => {}
        Site::Base => return Move::Barred("it belongs to the Python that this venv was made from".into()),
        Site::Target(folder) => {
            let reason = format!("it lies in {}, where an installer does not see the rest", folder.display());
            return Move::Barred(reason);
        }
    }
    let project = inventory.project(id);
    let leaving = moving_away(inventory, id, user);
    let mut lines = inventory.all.requirements_on(&project).to_vec();
    lines.retain(|(requirer, _)| leaving.iter().all(|(other, _)| other != requirer));
    let all = lines.iter().map(|(_, each)| each.clone()).chain(wanted.clone()).unique_by(Requirement::text);
    let Some(joint) = Requirement::joined(all.collect()) else { return Move::Unknown };
    if !joint.versions.is_empty() && !joint.is_link {
        return if inventory.admits(&joint, id) { Move::Unknown } else { Move::To(joint) };
    }
    let unmet = lines.iter().map(|(_, each)| each).filter(|each| !inventory.admits(each, id)).cloned();
    let Some(away) = Requirement::joined(unmet.chain(wanted).collect()) else { return Move::Unknown };
    let opposed = lines.iter().filter(|(_, each)| each.is_link || each.versions.is_disjoint(&away.versions));
    Move::Barred(match opposed.max_by_key(|(_, each)| inventory.admits(each, id)) {
        Some((requirer, each)) => format!("{} requires {}", inventory.label(*requirer), each.text()),
        None => "the requirements on it contradict each other".into(),
    })
}

/// Why a working distribution may stop importing if one moves. Requirements seldom say what a file links.
fn objection(
    inventory: &Inventory,
    id: DistributionId,
    target: &Requirement,
    is_served: impl Fn(DistributionId) -> bool,
) -> Option<String> {
    let moving = inventory.with_pinned(id);
    let asks_for_move = |linker| {
        let own = inventory.requirement_on(linker, id);
        own.is_some_and(|own| !inventory.admits(&own, id) && target.versions.subset_of(&own.versions))
    };
    for &library in [id].iter().chain(&moving) {
        let mut linkers = inventory.linkers(library).filter(|linker| !moving.contains(linker));
        if let Some(linker) = linkers.find(|&linker| !asks_for_move(linker) && !is_served(linker)) {
            let linked =
                if library == id { "it".into() } else { format!("its {}", inventory.project(library)) };
            return Some(format!("{} is built against {linked}", inventory.label(linker)));
        }
    }
    None
}
