//! What the index of torch adds to a repair. An extension's metadata may not name the torch that it fits.

use std::collections::BTreeSet;

use super::inventory::Inventory;
use super::step::{Decision, conflict};
use crate::engine::imports::{Misfit, MisfitKind};
use crate::engine::provider::torch::{NAME, ReleaseSet};
use crate::engine::resolve::TorchRange;
use crate::read::model::DistributionId;
use crate::read::package_data;
use crate::read::requirements::Requirement;

fn installed(inventory: &Inventory, torch: DistributionId) -> ReleaseSet {
    ReleaseSet::with_version(inventory.package(torch).metadata.version.as_deref().unwrap_or_default())
}

/// Whether `release_for` takes a distribution's imports into account.
pub fn is_indexed(inventory: &Inventory, id: DistributionId) -> bool {
    TorchRange::of(&inventory.all.graph, id).is_some()
}

pub fn needs_newer_user(inventory: &Inventory, user: DistributionId, torch: DistributionId) -> Option<bool> {
    let fitting = TorchRange::of(&inventory.all.graph, user)?.known_releases()?;
    Some((installed(inventory, torch) - fitting.later()).is_empty())
}

/// The nearest release that serves the user and every other extension. The error follows "since".
pub fn release_for(inventory: &Inventory, misfit: &Misfit) -> Result<Option<Requirement>, String> {
    let (all, torch) = (inventory.all, misfit.provider);
    let installed = installed(inventory, torch);
    let pythons = BTreeSet::from_iter(inventory.environment.python().map(|python| python.minor));
    let admitted = all
        .joint_requirement(NAME, Vec::new())
        .map_or(ReleaseSet::all(), |joint| ReleaseSet::admitted_by(&joint));
    let mut releases = ReleaseSet::all().preferring(ReleaseSet::for_pythons(&pythons)) & admitted;
    if let Some(range) =
        TorchRange::of(&all.graph, misfit.user).filter(|_| misfit.kind == MisfitKind::TorchRelease)
    {
        releases = releases & range.known_releases().unwrap_or_default();
        releases = releases.preferring(range.with_linked_cuda());
        // Of several releases whose C++ symbols it finds, it runs only with the one that it was built for.
        if releases.len() > 1 && !range.is_stable() {
            return Ok(None);
        }
    }
    if releases.is_empty() {
        return Err(format!("no release that {} fits is admitted by all", inventory.project(misfit.user)));
    }
    let cuda = all.set()[torch].cuda_releases().and_then(|own| own.first().copied());
    releases = releases
        & match cuda {
            Some((major, _)) => ReleaseSet::all_that(|release| release.cuda_major() == Some(major)),
            None => installed.with_same_cuda(),
        };
    if releases.is_empty() {
        return Err(
            "the release that would fit has another CUDA, whose packages write over this one's".into()
        );
    }
    for (id, _) in all.set().distributions().filter(|(id, _)| ![misfit.user, torch].contains(id)) {
        let Some(range) = TorchRange::of(&all.graph, id) else { continue };
        let asks_for_move =
            inventory.requirement_on(id, torch).is_some_and(|own| !inventory.admits(&own, torch));
        releases = releases
            & match range.known_releases() {
                _ if asks_for_move => ReleaseSet::all(),
                Some(own) if range.is_stable() || (own & installed).is_empty() => own,
                _ => installed,
            };
        if (releases - installed).is_empty() {
            return Err(format!("{} is built against it", inventory.label(id)));
        }
    }
    let nearest = (releases & installed.later()).iter().next().filter(|_| !installed.is_empty());
    let chosen = nearest.or(releases.iter().next_back());
    Ok(chosen.and_then(|release| Requirement::parse(&format!("{NAME}=={}.*", release.minor()))))
}

/// A companion from the default index refuses a torch that is built for another CUDA than that index's.
pub fn check_index(inventory: &Inventory, project: &str) -> Decision<()> {
    let companion = package_data::companion(project).filter(|each| each.refuses && each.of == NAME);
    let Some(torch) = companion.and_then(|_| inventory.all.project(NAME)) else { return Ok(()) };
    let default_cuda = installed(inventory, torch).iter().next().and_then(|release| release.cuda());
    let own_cuda = inventory.all.set()[torch].cuda_releases().and_then(|own| own.first().copied());
    let is_default = inventory.origin(torch).is_none() || (own_cuda.is_some() && own_cuda == default_cuda);
    if is_default {
        return Ok(());
    }
    let (label, pin) = (inventory.label(torch), inventory.pin(torch).unwrap_or_default());
    conflict(
        &format!("{project} must be built for {label}, which is not the default index's build"),
        &format!("Install {project} from where that torch came from, and name {pin} in the same command"),
    )
}
