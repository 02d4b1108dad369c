//! The steps that put another build of a framework in place of the installed one.

use itertools::Itertools;

use super::inventory::{Inventory, Site};
use super::lock::Project;
use super::pip;
use super::step::{Decision, NoCommand, PackageChange, RepairStep, conflict};
use crate::engine::imports::OtherBuild;
use crate::read::model::DistributionId;
use crate::read::package_data;
use crate::read::requirements::Requirement;
use crate::read::scan::Vendor;

pub fn switch(inventory: &Inventory, build: &OtherBuild) -> Decision {
    let wanted = Requirement::parse(&build.requirement).ok_or(NoCommand::Unknown)?;
    let index = build.label.as_ref().and_then(|label| package_data::index(&wanted.name, label));
    let from = index.as_ref().map(|url| format!(" from {url}")).unwrap_or_default();
    let named = format!("{}{from}", wanted.text());
    let moving = inventory.all.project(&wanted.name).filter(|&id| !inventory.admits(&wanted, id));
    for &id in build.replaced.iter().chain(&moving) {
        check_may_go(inventory, id, build, &named)?;
    }
    if let Some(kept) =
        inventory.all.project(&wanted.name).filter(|_| moving.is_none() && !build.replaced.is_empty())
    {
        // The build that goes takes the files that the two share with it.
        pip::source_of(inventory, kept)?;
        return Ok(build
            .replaced
            .iter()
            .map(|&id| RepairStep::Uninstall(id))
            .chain([RepairStep::Reinstall(kept)])
            .collect());
    }
    let again = build.shares_files.then(|| format!("{}{}", wanted.name, wanted.specifier()));
    let mut steps = Vec::from_iter(build.replaced.iter().map(|&id| RepairStep::Retire(id, again.clone())));
    let companions = moving.map(|id| companions(inventory, id)).unwrap_or_default();
    if let Some(framework) = moving.filter(|_| build.label.is_some()) {
        check_dependents(inventory, framework, &companions, (build, &wanted), &named)?;
    }
    let change = |subject, requirement| {
        RepairStep::Change(PackageChange { requirement, subject, fits: None, note: None })
    };
    for &id in &companions {
        steps.push(change(id, for_companion(inventory, id, build, &wanted).ok_or(NoCommand::Unknown)?));
    }
    steps.push(change(moving.unwrap_or(build.framework), wanted));
    steps.extend(index.map(RepairStep::Index));
    Ok(steps)
}

fn check_may_go(inventory: &Inventory, id: DistributionId, build: &OtherBuild, named: &str) -> Decision<()> {
    let (label, project) = (inventory.label(id), inventory.project(id));
    let installation = &inventory.package(id).installation;
    if installation.conda.is_some() {
        let cuda = build.major.map(|major| format!(" {major}")).unwrap_or_default();
        return conflict(
            &format!("{label} is conda's"),
            &format!("Install the build for CUDA{cuda} that its channel has"),
        );
    }
    let is_release = inventory.version(id).is_some_and(|version| !version.any_prerelease());
    if installation.direct_url.is_some() || !inventory.is_pips(id) || !is_release {
        return conflict(
            &format!("{label} is no release from an index"),
            &format!("If a release will do, install {named}"),
        );
    }
    if inventory.site(id) == Site::Base {
        return conflict(
            &format!("{label} belongs to the Python that this venv was made from, which others may share"),
            &format!("Install {named} there, or in a venv that does not see that Python's packages"),
        );
    }
    if Project::of(inventory.environment).is_some_and(|locked| locked.has(&project)) {
        return conflict(
            &format!("the project's lock has {label}, and would put it back"),
            &format!("In pyproject.toml, ask for {named} in its place, and lock again"),
        );
    }
    Ok(())
}

/// Those that refuse a framework with another CUDA than their own.
fn companions(inventory: &Inventory, framework: DistributionId) -> Vec<DistributionId> {
    let project = inventory.project(framework);
    let follows = |id: &DistributionId| {
        package_data::companion(&inventory.project(*id))
            .is_some_and(|each| each.refuses && each.of == project)
    };
    inventory.python_packages().filter(follows).collect()
}

fn for_companion(
    inventory: &Inventory,
    id: DistributionId,
    build: &OtherBuild,
    wanted: &Requirement,
) -> Option<Requirement> {
    let (project, release) = (inventory.project(id), inventory.package(id).metadata.release()?);
    let own = inventory.requirement_on(id, build.framework);
    if own.is_some_and(|own| own.versions.is_disjoint(&wanted.versions)) {
        // The installer picks the release that pins the new framework.
        return Requirement::parse(&project);
    }
    Requirement::parse(&format!("{project}=={release}+{}", build.label.as_ref()?))
}

/// An extension is built for one release of the framework, and one CUDA.
fn check_dependents(
    inventory: &Inventory,
    framework: DistributionId,
    companions: &[DistributionId],
    (build, wanted): (&OtherBuild, &Requirement),
    named: &str,
) -> Decision<()> {
    let (graph, label) = (&inventory.all.graph, inventory.label(framework));
    let keeps_release =
        inventory.package(framework).metadata.release().is_some_and(|own| wanted.versions.contains(&own));
    let is_for_other_cuda = |id: DistributionId| {
        let majors =
            Vec::from_iter(graph.set().files_of(id).flat_map(|file| graph.majors(file, Vendor::Nvidia)));
        !majors.is_empty() && !build.major.is_some_and(|major| majors.contains(&major))
    };
    let is_tied =
        |&id: &DistributionId| !companions.contains(&id) && (!keeps_release || is_for_other_cuda(id));
    let rules_it_out = |&id: &DistributionId| {
        let own = inventory.requirement_on(id, framework).filter(|_| !companions.contains(&id));
        own.is_some_and(|own| own.versions.is_disjoint(&wanted.versions) || own.local().is_some())
    };
    let mut held_by = inventory
        .linkers(framework)
        .filter(is_tied)
        .chain(inventory.requirers(framework).filter(rules_it_out))
        .unique();
    match held_by.next() {
        Some(id) => conflict(
            &format!("{} is made for {label}", inventory.label(id)),
            &format!("Install {named} together with a build of {} for it", inventory.project(id)),
        ),
        None => Ok(()),
    }
}
