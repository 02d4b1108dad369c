//! The repair of an extension that was built for another torch, which its metadata may not name.

use std::collections::BTreeSet;

use super::remedies::{Remedy, joint_requirement};
use crate::model::DistributionId;
use crate::neighbours::ResolvedEnv;
use crate::provider::torch::{NAME, Releases};
use crate::resolve::TorchRange;

/// Moves torch to a release that `user` fits, if every other package still does. Or else moves `user` on.
pub fn remedy(
    all: &ResolvedEnv,
    (user, range): (DistributionId, TorchRange),
    torch: DistributionId,
) -> Option<Remedy> {
    let package = &all.set()[torch].package;
    let version = package.metadata.version.as_ref().filter(|_| package.installation.conda.is_none())?;
    let (fitting, installed) = (range.known_releases()?, Releases::with_version(version));
    let pythons = BTreeSet::from_iter(package.metadata.installed_for.iter().flat_map(|tag| tag.minors()));
    let joint = joint_requirement(all, NAME);
    let admitted = match all.requirements_on(NAME) {
        [] => Some(Releases::all()),
        _ => joint.as_ref().map(Releases::admitted_by),
    };
    let others = all.set().distributions().filter(|(id, _)| *id != user);
    let allowed = others.filter_map(|(id, _)| TorchRange::of(&all.graph, id)).fold(
        admitted.unwrap_or_default() & Releases::for_pythons(&pythons).some().unwrap_or(Releases::all()),
        |allowed, other| allowed & still_working(other, installed),
    );
    // Another build of torch, such as `+rocm`, would be replaced by the default one.
    let Some(releases) =
        (fitting & allowed).preferring(range.with_linked_cuda()).some().filter(|_| !version.contains('+'))
    else {
        let is_outdated = (installed - fitting.later()).is_empty();
        return is_outdated.then_some(Remedy::Upgrade(user, torch));
    };
    let specifier = match fitting.iter().next() {
        _ if range.is_stable() => releases.specifier(),
        Some(only) if fitting.len() == 1 => format!("=={}.*", only.minor()),
        _ => return None,
    };
    Some(Remedy::Install(joint.map_or(format!("{NAME}{specifier}"), |joint| joint.narrowed(&specifier))))
}

/// The releases that serve a package as well as the installed one does, whose CUDA it may rely on.
fn still_working(package: TorchRange, installed: Releases) -> Releases {
    match package.known_releases() {
        Some(own) if (own & installed).is_empty() && !installed.is_empty() => Releases::all(),
        Some(own) if package.is_stable() => own & installed.with_same_cuda(),
        _ => installed,
    }
}
