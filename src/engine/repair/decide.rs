//! Turns one remedy into steps that break nothing, or into the reason why none can.

use itertools::Itertools;

use super::inventory::{Inventory, Site};
use super::step::{Decision, NoCommand, PackageChange, RepairStep, conflict, operand};
use super::{misfit, other_build, pip, system, torch};
use crate::engine::imports::Remedy;
use crate::engine::neighbours::Overwrite;
use crate::read::model::{DistributionId, module};
use crate::read::requirements::Requirement;
use crate::support::first_few;

pub fn decide(inventory: &Inventory, remedy: &Remedy) -> Decision {
    match remedy {
        Remedy::Reinstall(id) => reinstall(inventory, *id),
        Remedy::Restore { winner, loser } => {
            let mut steps = reinstall(inventory, *loser)?;
            if is_needless(inventory, *winner, *loser) {
                steps.push(RepairStep::Uninstall(*winner));
            }
            Ok(steps)
        }
        Remedy::Dependencies { user, projects } => dependencies(inventory, *user, projects),
        Remedy::Install { user, requirement } => {
            let wanted = Requirement::parse(requirement).ok_or(NoCommand::Unknown)?;
            install(inventory, *user, &wanted.name.clone(), vec![wanted])
        }
        Remedy::Reconcile(misfit) => misfit::reconcile(inventory, misfit),
        Remedy::Together { user, requirements } => together(inventory, *user, requirements),
        Remedy::CondaUpdate(id) => Ok(vec![RepairStep::CondaUpdate(*id)]),
        Remedy::SystemLibrary(name) => system::install(&inventory.environment.system, name),
        Remedy::SystemReinstall(name) => system::reinstall(&inventory.environment.system, name),
        Remedy::SystemPackage { debian, redhat } => {
            system::add(&inventory.environment.system, debian, redhat.as_ref())
        }
        Remedy::OtherBuild(build) => other_build::switch(inventory, build),
        Remedy::Set(setting) => Ok(vec![RepairStep::Set(setting.clone())]),
    }
}

fn reinstall(inventory: &Inventory, id: DistributionId) -> Decision {
    let label = inventory.label(id);
    if let Some((winner, user)) = user_of_other_copy(inventory, id) {
        let (winner, user) = (inventory.label(winner), inventory.label(user));
        return conflict(
            &format!("{label} would write over a library of {winner}, and {user} uses that copy"),
            &format!("Keep {label} and {winner} in separate environments"),
        );
    }
    if let Some(conda) = &inventory.package(id).installation.conda {
        return operand(conda.name.clone()).map(|_| vec![RepairStep::Reinstall(id)]);
    }
    if inventory.site(id) == Site::Base {
        return conflict(
            &format!("{label} belongs to the Python that this venv was made from, which others may share"),
            "Run `elfcheck doctor` on that Python",
        );
    }
    pip::source_of(inventory, id)?;
    let mut steps = vec![RepairStep::Reinstall(id)];
    let is_from_index = inventory.package(id).installation.direct_url.is_none();
    if is_from_index && inventory.version(id).is_some_and(|version| version.is_local()) {
        steps.push(RepairStep::Note(format!(
            "{label} is a local build, so name the index that it came from."
        )));
    }
    Ok(steps)
}

/// A distribution whose library replaced that of `loser`, with a working one that is made for that copy.
fn user_of_other_copy(
    inventory: &Inventory,
    loser: DistributionId,
) -> Option<(DistributionId, DistributionId)> {
    let (all, set) = (inventory.all, inventory.all.set());
    let is_lost = |overwrite: &&Overwrite| overwrite.loser == loser && overwrite.is_winner_known;
    let winners = all.overwrites.iter().flatten().filter(is_lost).map(|each| set.owner(each.file)).unique();
    winners.into_iter().find_map(|winner| {
        let has_other_modules = has_own_modules(inventory, winner, loser);
        let is_for_winner = |&user: &DistributionId| user != loser && !all.depends_on(user, loser);
        let is_linked_by_winner = || {
            let needs = all.graph.needs_of(set.files_of(winner));
            let mut libraries = needs.filter_map(|(_, need)| need.resolution.bundled());
            libraries.any(|file| all.overwrites[winner].iter().filter(is_lost).any(|each| each.file == file))
        };
        let own = Some(winner).filter(|_| has_other_modules && is_linked_by_winner());
        Some((winner, inventory.linkers(winner).find(is_for_winner).or(own)?))
    })
}

fn has_own_modules(inventory: &Inventory, id: DistributionId, other: DistributionId) -> bool {
    let package = inventory.package(other);
    let shared = package.entries.iter().map(|entry| &entry.path);
    let shared = foldhash::HashSet::from_iter(shared.chain(package.mismatches.iter().map(|each| &each.path)));
    let paths = inventory.package(id).entries.iter().map(|entry| &entry.path);
    let mut modules = paths.filter(|path| path.ends_with(".py") || module::split_name(path).is_some());
    modules.any(|path| !shared.contains(path))
}

/// Whether nothing is lost when a distribution goes and the one that it wrote over comes back.
fn is_needless(inventory: &Inventory, winner: DistributionId, loser: DistributionId) -> bool {
    inventory.is_pips(winner)
        && !inventory.is_protected(winner)
        && inventory.site(winner) == inventory.site(loser)
        && inventory.pin(winner).is_some()
        && inventory.requirers(winner).next().is_none()
        && !has_own_modules(inventory, winner, loser)
}

fn dependencies(inventory: &Inventory, user: DistributionId, projects: &[String]) -> Decision {
    if let Some(conda) = &inventory.package(user).installation.conda {
        let absent = conda.dependencies().filter(|(name, _)| projects.iter().any(|project| project == name));
        let step = |(_, whole): (_, &str)| {
            Ok(RepairStep::CondaInstall { user, specification: operand(whole.into())? })
        };
        return absent.map(step).collect();
    }
    // What another project stands in for is not what is missing, unless nothing else can be.
    let mut absent = Vec::from_iter(projects.iter().filter(|project| inventory.stand_in(project).is_none()));
    if absent.is_empty() {
        absent.extend(projects);
    }
    absent.into_iter().map(|project| install(inventory, user, project, Vec::new())).flatten_ok().collect()
}

fn together(inventory: &Inventory, user: DistributionId, requirements: &[String]) -> Decision {
    let wanted = Vec::from_iter(requirements.iter().filter_map(|text| Requirement::parse(text)));
    let moves = |id: DistributionId| wanted.iter().any(|each| each.name == inventory.project(id));
    for requirement in &wanted {
        let mut lines = inventory.all.requirements_on(&requirement.name).iter();
        if let Some((id, own)) =
            lines.find(|(id, own)| !moves(*id) && own.versions.is_disjoint(&requirement.versions))
        {
            return conflict(
                &format!(
                    "{} requires {}, and the fault calls for {}",
                    inventory.label(*id),
                    own.text(),
                    requirement.text()
                ),
                "Install releases of the packages that agree on one release of CUDA",
            );
        }
    }
    let change = |requirement: &Requirement| {
        let subject = inventory.all.project(&requirement.name).unwrap_or(user);
        RepairStep::Change(PackageChange {
            requirement: requirement.clone(),
            subject,
            fits: None,
            note: None,
        })
    };
    Ok(wanted.iter().map(change).collect())
}

fn install(
    inventory: &Inventory,
    user: DistributionId,
    project: &str,
    mut wanted: Vec<Requirement>,
) -> Decision {
    if let Some(other) = inventory.stand_in(project).map(|id| inventory.label(id)) {
        return conflict(
            &format!("{project} would write over the files of {other}"),
            &format!(
                "Use a build of {} that is made for {other}, or another environment",
                inventory.label(user)
            ),
        );
    }
    wanted.extend(inventory.companion_bound(project));
    let requirement = inventory.all.joint_requirement(project, wanted).ok_or(NoCommand::Unknown)?;
    let lines = inventory.all.requirements_on(project).iter();
    if let Some((requirer, _)) = lines.clone().find(|(_, each)| each.is_link) {
        return conflict(
            &format!("{} requires {project} from a URL", inventory.label(*requirer)),
            "Install it from the URL in that package's METADATA: an index may have another of that name",
        );
    }
    if requirement.versions.is_empty() {
        let bounded = lines.filter(|(_, each)| !each.specifier().is_empty());
        let told = bounded.map(|(id, each)| format!("{} requires {}", inventory.label(*id), each.text()));
        return conflict(
            &format!("no version of {project} suits all: {}", first_few(&Vec::from_iter(told.unique()), 6)),
            "Move one of those to a release that agrees with the others, or give it its own environment",
        );
    }
    torch::check_index(inventory, project)?;
    Ok(vec![RepairStep::Change(PackageChange {
        requirement: requirement.simplified(),
        subject: user,
        fits: None,
        note: None,
    })])
}
