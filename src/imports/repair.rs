//! The commands that repair an environment, for the installer that made it. They are printed, and never run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::causes::Cause;
pub use super::remedies::Remedy;
use super::system_packages;
use crate::input::environment::Environment;
use crate::input::installation::DirectUrl;
use crate::input::{Format, Package};
use crate::model::DistributionId;
use crate::neighbours::ResolvedEnv;
use crate::requirements::Requirement;
use crate::support::file_name;

#[derive(Serialize)]
pub struct Repair {
    pub argv: Vec<String>,
}

/// In the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verb {
    Uninstall,
    CondaReinstall,
    CondaInstall,
    CondaUpdate,
    Reinstall,
    Install,
    Upgrade,
    Apt,
    AptReinstall,
    Dnf,
}

pub struct Installers<'a> {
    all: &'a ResolvedEnv,
    environment: &'a Environment,
    /// How pip's and uv's commands start, before and after the verb. `None` where neither can be used.
    pip: Option<[Vec<String>; 2]>,
    is_uv: bool,
    /// `Apt` or `Dnf`.
    system: Option<Verb>,
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

/// Names and versions come from the environment's files, so no installer may take one for an option.
fn operand(text: String) -> Option<String> {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_').then_some(text)
}

fn pin(package: &Package) -> Option<String> {
    let text = format!("{}=={}", package.metadata.project()?, package.metadata.version.as_ref()?);
    Requirement::parse(&text).map(|_| text)
}

/// An index may have another project under the name of one that came from a URL.
fn from_url(project: &str, source: &DirectUrl) -> Option<Vec<String>> {
    let mut url = operand(source.url.clone())?;
    if let Some(vcs) = &source.vcs_info {
        url = operand(format!("{}+{url}@{}", vcs.vcs, vcs.commit_id))?;
    }
    url.extend(source.subdirectory.iter().map(|folder| format!("#subdirectory={folder}")));
    Some(if source.dir_info.editable {
        vec!["--editable".into(), url]
    } else {
        vec![format!("{project} @ {url}")]
    })
}

impl<'a> Installers<'a> {
    pub fn of(all: &'a ResolvedEnv, environment: &'a Environment) -> Self {
        let files = &environment.system.files;
        let count = |name| {
            all.set()
                .distributions()
                .filter(|(_, each)| each.package.installation.installer.as_deref() == Some(name))
                .count()
        };
        let is_uv = count("uv") > count("pip")
            || (environment.venv_setting("uv").is_some() && all.project("pip").is_none());
        // pip and uv refuse to change the system's own Python (PEP 668).
        let is_managed = || {
            let standard = environment
                .prefix
                .as_ref()
                .zip(environment.python())
                .map(|(prefix, python)| prefix.join(format!("lib/python3.{}", python.minor)));
            standard.is_some_and(|folder| files.exists(&folder.join("EXTERNALLY-MANAGED")))
        };
        let pip = environment.program().filter(|_| !is_managed()).and_then(|python| {
            let python = python.to_str()?;
            Some(match (is_uv, all.project("pip")) {
                (true, _) => [words(&["uv", "pip"]), words(&["--python", python])],
                (false, Some(_)) => [words(&[python, "-m", "pip"]), Vec::new()],
                (false, None) => [words(&["pip", "--python", python]), Vec::new()],
            })
        });
        let release = files.read_text("/etc/os-release".as_ref()).unwrap_or_default();
        let families =
            release.lines().filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
        let system =
            families.flat_map(|names| names.trim_matches(['"', '\'']).split(' ')).find_map(
                |name| match name {
                    "debian" | "ubuntu" => Some(Verb::Apt),
                    "rhel" | "fedora" => Some(Verb::Dnf),
                    _ => None,
                },
            );
        Self { all, environment, pip, is_uv, system }
    }

    /// Installing a package changes nothing where dpkg takes it to be there, so such a one is reinstalled.
    pub fn reinstall_deleted(&self, causes: Vec<&mut Cause>) {
        if causes.is_empty() {
            return;
        }
        let names = causes.iter().flat_map(|cause| &cause.names).map(String::as_str).collect();
        let deleted = system_packages::deleted(&self.environment.system.files, &names);
        for Cause { names, remedies, .. } in causes {
            for (library, package) in deleted.iter().filter(|(library, _)| names.contains(library)) {
                remedies.retain(|remedy| !matches!(remedy, Remedy::SystemLibrary(name) if name == library));
                remedies.push(Remedy::SystemReinstall(package.clone()));
            }
        }
    }

    pub fn can_apply(&self, remedies: &[Remedy]) -> bool {
        !remedies.is_empty() && remedies.iter().all(|remedy| self.operands(remedy).is_some())
    }

    pub fn commands<'r>(&self, remedies: impl Iterator<Item = &'r Remedy>) -> Vec<Repair> {
        let mut by_verb = BTreeMap::<_, BTreeSet<_>>::new();
        for (verb, operands) in remedies.filter_map(|remedy| self.operands(remedy)) {
            by_verb.entry(verb).or_default().insert(operands);
        }
        let mut commands = Vec::new();
        for (verb, operands) in by_verb {
            commands.extend(
                (matches!(verb, Verb::Apt | Verb::AptReinstall) && !self.has_apt_lists())
                    .then(|| self.as_root(&["apt-get", "update"])),
            );
            commands.push(self.start(verb).into_iter().chain(operands.into_iter().flatten()).collect());
        }
        commands.into_iter().map(|argv| Repair { argv }).collect()
    }

    /// `None` where no command is known.
    fn operands(&self, remedy: &Remedy) -> Option<(Verb, Vec<String>)> {
        let package = |id: &DistributionId| &self.all.set()[*id].package;
        let for_pip = |verb, operands: Option<Vec<String>>| self.pip.as_ref().and(Some(verb)).zip(operands);
        let one = |text: Option<String>| Some(vec![operand(text?)?]);
        let is_pips = |id| {
            package(id).installation.conda.is_none() && package(id).metadata.format == Some(Format::DistInfo)
        };
        match remedy {
            Remedy::Install(requirement) => for_pip(Verb::Install, one(Some(requirement.clone()))),
            Remedy::Uninstall(id) if is_pips(id) => {
                for_pip(Verb::Uninstall, one(package(id).metadata.project()))
            }
            Remedy::Upgrade(user, kept)
                if is_pips(user) && package(user).installation.direct_url.is_none() =>
            {
                for_pip(
                    Verb::Upgrade,
                    Some([one(package(user).metadata.project())?, one(pin(package(kept)))?].concat()),
                )
            }
            Remedy::Reinstall(id) if is_pips(id) => for_pip(
                Verb::Reinstall,
                match &package(id).installation.direct_url {
                    Some(source) => from_url(&operand(package(id).metadata.project()?)?, source),
                    None => one(pin(package(id))),
                },
            ),
            Remedy::Reinstall(id) => {
                let conda = package(id).installation.conda.as_ref()?;
                let build = conda.build.iter().map(|build| format!("={build}"));
                Some((
                    Verb::CondaReinstall,
                    one(Some(format!("{}={}{}", conda.name, conda.version, String::from_iter(build))))?,
                ))
            }
            Remedy::CondaInstall(specification) => {
                Some((Verb::CondaInstall, one(Some(specification.clone()))?))
            }
            Remedy::CondaUpdate(name) => Some((Verb::CondaUpdate, one(Some(name.clone()))?)),
            Remedy::SystemLibrary(name) => {
                let package = system_packages::providing(name)?;
                let name = if self.system? == Verb::Apt {
                    Some(package.debian.clone())
                } else {
                    package.redhat.clone()
                };
                self.system.zip(one(name))
            }
            Remedy::SystemReinstall(name) => Some((Verb::AptReinstall, one(Some(name.clone()))?)),
            Remedy::Uninstall(_) | Remedy::Upgrade(..) => None,
        }
    }

    fn start(&self, verb: Verb) -> Vec<String> {
        let pip = |verb: &str, flags: &[&str]| {
            let [before, after] = self.pip.clone().unwrap_or_default();
            [before, words(&[verb]), after, words(flags)].concat()
        };
        match verb {
            Verb::Uninstall => pip("uninstall", if self.is_uv { &[] } else { &["--yes"] }),
            Verb::Reinstall => {
                pip("install", &[if self.is_uv { "--reinstall" } else { "--force-reinstall" }, "--no-deps"])
            }
            Verb::Install => pip("install", &[]),
            Verb::Upgrade => pip("install", &["--upgrade"]),
            Verb::CondaReinstall => self.conda(&["install", "--force-reinstall"]),
            Verb::CondaInstall => self.conda(&["install"]),
            Verb::CondaUpdate => self.conda(&["update"]),
            Verb::Apt => self.as_root(&["apt-get", "install", "--yes"]),
            Verb::AptReinstall => self.as_root(&["apt-get", "install", "--yes", "--reinstall"]),
            Verb::Dnf => self.as_root(&["dnf", "install", "--assumeyes"]),
        }
    }

    /// conda's history names the program that made the environment.
    fn conda(&self, verb: &[&str]) -> Vec<String> {
        let prefix = self.environment.prefix.as_deref().unwrap_or(Path::new(""));
        let history =
            self.environment.system.files.read_text(&prefix.join("conda-meta/history")).unwrap_or_default();
        let mut programs = history
            .lines()
            .filter_map(|line| Some(file_name(line.strip_prefix("# cmd: ")?.split(' ').next()?)));
        let program =
            programs.rfind(|name| ["conda", "mamba", "micromamba"].contains(name)).unwrap_or("conda");
        let mut channels = self
            .all
            .set()
            .distributions()
            .filter_map(|(_, each)| each.package.installation.conda.as_ref()?.channel.as_ref());
        let channel: &[&str] = if channels.any(|channel| channel.contains("conda-forge")) {
            &["--channel", "conda-forge"]
        } else {
            &[]
        };
        words(&[&[program], verb, &["--yes", "--prefix", &prefix.to_string_lossy()], channel].concat())
    }

    /// An image's lists are gone or stale.
    fn has_apt_lists(&self) -> bool {
        let system = &self.environment.system;
        let lists = system.files.children("/var/lib/apt/lists".as_ref());
        system.is_host() && lists.iter().any(|list| list.to_string_lossy().contains("_Packages"))
    }

    fn as_root(&self, command: &[&str]) -> Vec<String> {
        // SAFETY: the call takes no pointers, and cannot fail.
        let needs_sudo = self.environment.system.is_host() && unsafe { libc::geteuid() } != 0;
        words(&[if needs_sudo { &["sudo"][..] } else { &[] }, command].concat())
    }
}
