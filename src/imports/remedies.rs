//! What would repair a fault, in terms of packages.

use crate::load_plan::is_named_after;
use crate::model::DistributionId;
use crate::neighbours::ResolvedEnv;
use crate::requirements::Requirement;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Uninstall(DistributionId),
    Reinstall(DistributionId),
    /// A requirement, as pip takes it.
    Install(String),
    /// Moves a distribution to a release that fits the installed version of the second.
    Upgrade(DistributionId, DistributionId),
    /// A match specification.
    CondaInstall(String),
    CondaUpdate(String),
    /// The name of a system library.
    SystemLibrary(String),
    /// A Debian package that has lost a file.
    SystemReinstall(String),
}

/// What all installed requirements on a project admit. `None` where they contradict each other.
pub fn joint_requirement(all: &ResolvedEnv, project: &str) -> Option<Requirement> {
    joined_with(all, project, Vec::new()).filter(|joint| !joint.versions.is_empty())
}

/// The installed requirements on a project and some further ones, as one. It may admit nothing.
pub fn joined_with(all: &ResolvedEnv, project: &str, further: Vec<Requirement>) -> Option<Requirement> {
    let installed = all.requirements_on(project).iter().map(|(_, each)| each.clone());
    let mut lines = Vec::from_iter(installed.chain(further));
    lines.sort_by_cached_key(Requirement::text);
    lines.dedup_by_key(|each| each.text());
    Requirement::joined(lines)
}

pub fn install(all: &ResolvedEnv, project: &str) -> Option<Remedy> {
    joint_requirement(all, project).map(|joint| Remedy::Install(joint.text()))
}

/// A distribution's dependencies that are not installed: those that are named after a module or a library, or
/// else all. Each comes with its remedy.
pub fn uninstalled(all: &ResolvedEnv, id: DistributionId, wanted: &str) -> Vec<(String, Option<Remedy>)> {
    let mut absent = match &all.set()[id].package.installation.conda {
        Some(conda) => {
            let named = conda
                .depends
                .iter()
                .map(|specification| (specification.split(' ').next().unwrap_or_default(), specification));
            let absent =
                named.filter(|(name, _)| !name.starts_with("__") && !all.conda_packages.contains(*name));
            absent
                .map(|(name, specification)| (name.into(), Some(Remedy::CondaInstall(specification.clone()))))
                .collect()
        }
        None => Vec::from_iter(all.uninstalled(id).map(|each| (each.name.clone(), install(all, &each.name)))),
    };
    if absent.iter().any(|(name, _)| is_named_after(name, wanted)) {
        absent.retain(|(name, _)| is_named_after(name, wanted));
    }
    absent
}

/// For a user that was built against another version of a provider than the installed one.
pub fn other_version(all: &ResolvedEnv, user: DistributionId, provider: DistributionId) -> Vec<Remedy> {
    let package = &all.set()[provider].package;
    let (Some(project), Some(version)) = (package.metadata.project(), &package.metadata.version) else {
        return Vec::new();
    };
    let is_excluded_by_user =
        all.requirements_on(&project).iter().any(|(id, each)| *id == user && !each.admits(version));
    match joint_requirement(all, &project) {
        _ if user == provider || package.installation.conda.is_some() => Vec::new(),
        Some(joint) if !joint.admits(version) => vec![Remedy::Install(joint.text())],
        None if is_excluded_by_user => vec![Remedy::Upgrade(user, provider)],
        _ => Vec::new(),
    }
}

/// Uninstalling the distribution that overwrote a file deletes the file, so the other is installed again.
pub fn overwritten(all: &ResolvedEnv, winner: DistributionId, loser: DistributionId) -> Vec<Remedy> {
    let is_required = all.set()[winner]
        .package
        .metadata
        .project()
        .is_some_and(|project| !all.requirements_on(&project).is_empty());
    (!is_required)
        .then_some(Remedy::Uninstall(winner))
        .into_iter()
        .chain([Remedy::Reinstall(loser)])
        .collect()
}

/// Adds the items that a short list lacks.
pub fn extend<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// Moves a package to the releases that a user's files were built for, or else the user to a newer build.
pub fn old_abi(
    all: &ResolvedEnv,
    user: DistributionId,
    provider: DistributionId,
    fitting: Option<Requirement>,
) -> Vec<Remedy> {
    let older = fitting.and_then(|fitting| {
        let others = joint_requirement(all, &fitting.name);
        Requirement::joined(others.into_iter().chain([fitting]).collect())
    });
    match older.filter(|joint| !joint.versions.is_empty()) {
        _ if all.set()[provider].package.installation.conda.is_some() => Vec::new(),
        Some(joint) => vec![Remedy::Install(joint.text())],
        None => vec![Remedy::Upgrade(user, provider)],
    }
}
