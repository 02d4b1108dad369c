//! The commands of conda, and of pixi, which keeps a conda prefix for a project.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;

use super::inventory::Inventory;
use super::pip::is_gone;
use super::step::{Decision, NoCommand, conflict, operand};
use crate::read::input::installation::CondaPackage;
use crate::read::model::DistributionId;
use crate::support::{ShellCommand, file_name, without_secrets};

/// `conda-meta/pixi`
#[derive(Deserialize)]
pub struct Pixi {
    manifest_path: String,
    environment_name: String,
}

impl Pixi {
    /// `None` also for an image without pixi, where nothing puts the locked versions back.
    pub fn of(inventory: &Inventory) -> Option<Self> {
        let (system, prefix) = (&inventory.environment.system, inventory.environment.prefix.as_ref()?);
        let text = system.files.read_text(&prefix.join("conda-meta/pixi")).ok()?;
        serde_json::from_str(&text).ok().filter(|_| system.is_host() || system.has_program("pixi"))
    }

    /// pixi has its own uv, which signs as `uv-pixi`.
    pub fn owns(inventory: &Inventory, id: DistributionId) -> bool {
        let installation = &inventory.package(id).installation;
        installation.conda.is_some() || installation.installer.as_deref() == Some("uv-pixi")
    }

    pub fn command(&self, inventory: &Inventory, verb: &str) -> ShellCommand {
        let is_there = inventory.environment.system.files.is_file(self.manifest_path.as_ref());
        let manifest = is_there.then(|| format!("--manifest-path={}", self.manifest_path));
        // `add` changes a feature, which several environments may share.
        let environment = (verb != "add").then(|| format!("--environment={}", self.environment_name));
        ShellCommand::new(["pixi", verb]).with(manifest).with(environment)
    }
}

fn record<'a>(inventory: &Inventory<'a>, id: DistributionId) -> Decision<&'a CondaPackage> {
    inventory.package(id).installation.conda.as_ref().ok_or(NoCommand::Unknown)
}

/// conda's history names the program that made the environment.
fn program(inventory: &Inventory, prefix: &Path) -> Decision<String> {
    const PROGRAMS: [&str; 3] = ["conda", "mamba", "micromamba"];
    let system = &inventory.environment.system;
    let history = system.files.read_text(&prefix.join("conda-meta/history")).unwrap_or_default();
    let mut paths = history.lines().filter_map(|line| line.strip_prefix("# cmd: ")?.split(' ').next());
    let used = paths.rfind(|path| PROGRAMS.contains(&file_name(path))).unwrap_or("conda");
    if system.is_host() || system.has_program(file_name(used)) {
        return Ok(file_name(used).into());
    }
    let by_path = Some(used).filter(|path| path.starts_with('/') && system.files.is_file(path.as_ref()));
    match by_path.or(PROGRAMS.into_iter().find(|name| system.has_program(name))) {
        Some(program) => Ok(program.into()),
        None => conflict(
            "the image has no conda, mamba or micromamba",
            "Install the package again in the build stage that makes the environment",
        ),
    }
}

/// The channel that a package came from. One that is gone, or whose URL has a secret, is left to the config.
fn channel(inventory: &Inventory, package: &CondaPackage) -> Option<String> {
    let whole = package.channel.as_deref()?.trim_end_matches('/');
    let is_platform = |name: &str| name == "noarch" || name.starts_with("linux-");
    let channel =
        whole.rsplit_once('/').filter(|(_, last)| is_platform(last)).map_or(whole, |(start, _)| start);
    let can_be_named = without_secrets(channel) == channel && !is_gone(inventory, channel);
    operand(channel.into()).ok().filter(|_| can_be_named)
}

/// A command with the channels of some packages.
fn start(inventory: &Inventory, verb: &str, packages: &[DistributionId]) -> Decision<ShellCommand> {
    let prefix = inventory.environment.prefix.as_deref().ok_or(NoCommand::Unknown)?;
    let records = packages.iter().filter_map(|&id| record(inventory, id).ok());
    let channels = BTreeSet::from_iter(records.filter_map(|each| channel(inventory, each)));
    Ok(ShellCommand::new([
        &program(inventory, prefix)?,
        verb,
        "--yes",
        "--prefix",
        &prefix.to_string_lossy(),
    ])
    .with(channels.into_iter().flat_map(|channel| ["--channel".into(), channel])))
}

/// As conda knows it, or else as pip does.
pub fn name(inventory: &Inventory, id: DistributionId) -> Decision<String> {
    operand(record(inventory, id).map_or_else(|_| inventory.project(id), |each| each.name.clone()))
}

pub fn reinstall(inventory: &Inventory, ids: &[DistributionId]) -> Decision<ShellCommand> {
    let mut command = start(inventory, "install", ids)?.with(["--force-reinstall", "--no-deps"]);
    for &id in ids {
        let CondaPackage { name, version, build, .. } = record(inventory, id)?;
        let build = build.as_ref().map(|build| format!("={build}")).unwrap_or_default();
        command = command.with([operand(format!("{name}={version}{build}"))?]);
    }
    Ok(command)
}

/// `wanted` has each match specification with the package that needs it.
pub fn install(inventory: &Inventory, wanted: &BTreeSet<(String, DistributionId)>) -> Decision<ShellCommand> {
    let (specifications, users): (BTreeSet<_>, Vec<_>) = wanted.iter().cloned().unzip();
    Ok(start(inventory, "install", &users)?.with(["--freeze-installed"]).with(specifications))
}

pub fn update(inventory: &Inventory, id: DistributionId) -> Decision<ShellCommand> {
    Ok(start(inventory, "update", &[id])?.with([name(inventory, id)?]))
}
