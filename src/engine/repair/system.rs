//! The commands of the system's package manager.

use std::collections::BTreeSet;

use super::step::{Decision, NoCommand, RepairStep, conflict, operand};
use crate::engine::imports::system_packages;
use crate::read::input::TargetSystem;
use crate::support::ShellCommand;

const APT: &str = "apt-get";

/// The programs of the system's family, the usual one first.
fn managers(system: &TargetSystem) -> &'static [&'static str] {
    let release = system.files.read_text("/etc/os-release".as_ref()).unwrap_or_default();
    let lists = release.lines().filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
    for family in lists.flat_map(|names| names.trim_matches(['"', '\'']).split(' ')) {
        match family {
            "debian" | "ubuntu" => return &[APT],
            "rhel" | "fedora" => return &["dnf", "microdnf", "yum"],
            _ => {}
        }
    }
    &[]
}

fn manager(system: &TargetSystem) -> Option<&'static str> {
    let managers = managers(system);
    let found = managers.iter().find(|program| system.has_program(program));
    found.or(managers.first().filter(|_| system.is_host())).copied()
}

fn can_install(system: &TargetSystem, package: &str) -> Decision<String> {
    let usual = managers(system).first().ok_or(NoCommand::Unknown)?;
    match manager(system) {
        Some(_) => operand(package.into()),
        None => conflict(
            &format!("the image has no {usual}"),
            &format!(
                "Copy the files of {package} from a build stage that has it, or use a fuller base image"
            ),
        ),
    }
}

pub fn install(system: &TargetSystem, library: &str) -> Decision {
    let known = system_packages::providing(library).ok_or(NoCommand::Unknown)?;
    by_name(system, &known.debian, known.redhat.as_ref())
}

fn by_name(system: &TargetSystem, debian: &str, redhat: Option<&String>) -> Decision {
    let package = if managers(system) == [APT] { Some(debian) } else { redhat.map(String::as_str) };
    Ok(vec![RepairStep::SystemInstall(can_install(system, package.ok_or(NoCommand::Unknown)?)?)])
}

/// Installing a package changes nothing where dpkg takes it to be there.
pub fn add(system: &TargetSystem, debian: &str, redhat: Option<&String>) -> Decision {
    let records = system.files.children("/var/lib/dpkg/info".as_ref());
    let mut lists = records.iter().filter_map(|path| path.file_name()?.to_str()?.strip_suffix(".list"));
    if lists.any(|name| name.split(':').next() == Some(debian)) {
        return reinstall(system, debian);
    }
    by_name(system, debian, redhat)
}

pub fn reinstall(system: &TargetSystem, debian_package: &str) -> Decision {
    Ok(vec![RepairStep::SystemReinstall(can_install(system, debian_package)?)])
}

/// An image's lists are gone or stale.
fn has_apt_lists(system: &TargetSystem) -> bool {
    let lists = system.files.children("/var/lib/apt/lists".as_ref());
    system.is_host() && lists.iter().any(|list| list.to_string_lossy().contains("_Packages"))
}

pub fn commands(system: &TargetSystem, packages: &BTreeSet<String>, flags: &[&str]) -> Vec<ShellCommand> {
    let Some(program) = manager(system).filter(|_| !packages.is_empty()) else { return Vec::new() };
    // SAFETY: the call takes no pointers, and cannot fail.
    let needs_sudo = system.is_host() && unsafe { libc::geteuid() } != 0;
    let start = || ShellCommand::new(needs_sudo.then_some("sudo").into_iter().chain([program]));
    let update = (program == APT && !has_apt_lists(system)).then(|| start().with(["update"]));
    let yes = if program == APT { "--yes" } else { "--assumeyes" };
    let install = start().with(["install", yes]).with(flags.iter().copied()).with(packages);
    update.into_iter().chain([install]).collect()
}
