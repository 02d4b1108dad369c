//! Finds the causes of faults, and their remedies.

use std::collections::HashSet;

use itertools::Itertools;

use super::causes::{Cause, CauseKind};
use super::fault::Fault;
use super::remedies::{self, Misfit, MisfitKind, Remedy, extend};
use super::{string_abi, system_packages};
use crate::load_plan::{Broken, Damage, Interpreter};
use crate::loader::Via;
use crate::model::{FileId, split_version, version_numbers};
use crate::neighbours::{InstalledDist, ResolvedEnv};
use crate::provider::is_python_symbol;
use crate::resolve::{Resolution, TorchRange};
use crate::support::stem_of;

impl Cause {
    /// Missing libraries of one distribution share a cause. `may_vary` says that other builds are tried too.
    pub(super) fn all(
        environment: &ResolvedEnv,
        interpreter: &Interpreter,
        faults: &[Fault],
        may_vary: bool,
    ) -> Vec<Self> {
        const MOST: usize = 64;
        let mut causes = Vec::<Self>::new();
        let key = |fault: &Fault| match fault {
            Fault::Library { file, name } => Err((name.clone(), environment.set().owner(*file))),
            _ => Ok(fault.clone()),
        };
        let mut libraries = HashSet::new();
        for fault in faults.iter().unique_by(|fault| key(fault)).take(MOST) {
            let new = Explainer { all: environment, interpreter, may_vary }.cause(fault);
            // One library serves all that lack it, but each user of another version may have to move.
            if let Fault::Library { name, .. } = fault
                && !libraries.insert(name)
                && new.kind != CauseKind::OtherVersion
            {
                continue;
            }
            let is_alike = |old: &&mut Self| {
                (old.kind, old.owner, old.holder) == (new.kind, new.owner, new.holder)
                    && matches!(
                        new.kind,
                        CauseKind::Library | CauseKind::Dependency | CauseKind::Module | CauseKind::Order
                    )
            };
            let Some(old) = causes.iter_mut().find(is_alike) else {
                causes.push(new);
                continue;
            };
            let is_repairable = !old.remedies.is_empty() && !new.remedies.is_empty();
            extend(&mut old.names, new.names);
            extend(&mut old.uninstalled, new.uninstalled);
            extend(&mut old.remedies, new.remedies);
            old.remedies.retain(|_| is_repairable);
        }
        causes
    }
}

struct Explainer<'a> {
    all: &'a ResolvedEnv,
    interpreter: &'a Interpreter<'a>,
    may_vary: bool,
}

impl Explainer<'_> {
    fn of_file(&self, kind: CauseKind, file: FileId) -> Cause {
        Cause::new(kind, self.all.set().owner(file), Some(&self.all.set()[file].path))
    }

    fn python(&self) -> Option<String> {
        self.interpreter.python.map(|python| release_of(&python.tag()))
    }

    fn cause(&self, fault: &Fault) -> Cause {
        match fault {
            Fault::Module { importer, module } => {
                let cause = Cause {
                    names: vec![module.to_string()],
                    ..Cause::new(CauseKind::Module, *importer, None)
                };
                cause.with_uninstalled(remedies::uninstalled(self.all, *importer, module))
            }
            Fault::Broken(broken) => self.broken(broken),
            Fault::Refused { file, detail } => {
                Cause { found: Some(detail.clone()), ..self.of_file(CauseKind::Refused, *file) }
            }
            Fault::Library { file, name } => Cause { names: vec![name.clone()], ..self.library(*file, name) },
            Fault::Order { file, name, copy } => Cause {
                names: vec![name.clone()],
                holder: copy.map(|copy| self.all.set().owner(copy)),
                found: match copy {
                    Some(copy) => Some(self.all.set().package_of(*copy).label()),
                    None => self.all.graph.supplier(*file, name).map(Into::into),
                },
                ..self.of_file(CauseKind::Order, *file)
            },
            Fault::Symbols { file, names, lacking, version } => {
                Cause { names: names.clone(), ..self.symbols(*file, names, *lacking, version.as_deref()) }
            }
            Fault::OtherCuda { file } => self.other_cuda(*file),
            Fault::OldAbi { file } => self.old_abi(*file),
            Fault::ExecutableStack { file } => self.of_file(CauseKind::ExecutableStack, *file),
            Fault::StaticTls { file, bytes } => {
                Cause { wanted: Some(bytes.to_string()), ..self.of_file(CauseKind::StaticTls, *file) }
            }
        }
    }

    fn other_cuda(&self, file: FileId) -> Cause {
        let cause = self.of_file(CauseKind::OtherCuda, file);
        let Some(mismatch) = (InstalledDist { all: self.all, id: cause.owner }).cuda_mismatch() else {
            return cause;
        };
        let is_older = mismatch.own.iter().all(|own| *own < mismatch.frameworks);
        let kind = if is_older { MisfitKind::OlderCuda } else { MisfitKind::NewerCuda };
        Cause {
            holder: Some(mismatch.framework),
            wanted: mismatch.own.last().map(|(major, minor)| format!("{major}.{minor}")),
            found: Some(format!("{}.{}", mismatch.frameworks.0, mismatch.frameworks.1)),
            remedies: vec![Misfit::remedy(cause.owner, mismatch.framework, kind)],
            ..cause
        }
    }

    fn old_abi(&self, file: FileId) -> Cause {
        let cause = self.of_file(CauseKind::OldAbi, file);
        let Some((old, holder)) = (InstalledDist { all: self.all, id: cause.owner }).abi_mismatch() else {
            return cause;
        };
        let wanted = old.requirement();
        let require = |wanted| remedies::require(self.all, cause.owner, wanted, MisfitKind::OldAbi);
        Cause {
            holder: Some(holder),
            wanted: wanted.as_ref().map(|each| each.text()),
            remedies: wanted.iter().map(require).collect(),
            ..cause
        }
    }

    fn broken(&self, Broken { owner, path, damage }: &Broken) -> Cause {
        let cause = |kind| Cause {
            remedies: vec![Remedy::Reinstall(*owner)],
            ..Cause::new(kind, *owner, Some(path))
        };
        match damage {
            Damage::Gone => cause(CauseKind::Gone),
            Damage::CutShort => cause(CauseKind::CutShort),
            Damage::NotElf(what) => Cause {
                found: Some(format!("it is {what}")),
                ..Cause::new(CauseKind::Refused, *owner, Some(path))
            },
            Damage::OtherPython(tag) => {
                Cause { wanted: Some(release_of(tag)), found: self.python(), ..cause(CauseKind::OtherPython) }
            }
        }
    }

    fn library(&self, file: FileId, name: &str) -> Cause {
        let (all, owner) = (self.all, self.all.set().owner(file));
        let cause = |kind| self.of_file(kind, file);
        let Some(need) = all.graph.needs[file].iter().find(|need| need.name == name) else {
            return cause(CauseKind::Library);
        };
        match (&need.resolution, InstalledDist { all, id: owner }.outdated(file, need)) {
            (Resolution::Driver, _) => cause(CauseKind::Driver),
            (Resolution::Dependency(project), _) if all.set()[owner].package.installation.conda.is_none() => {
                cause(CauseKind::Dependency).with_uninstalled(vec![project.clone()])
            }
            (_, Some(other)) => Cause {
                remedies: vec![Misfit::remedy(owner, other.holder, MisfitKind::Soname)],
                holder: Some(other.holder),
                found: Some(other.name),
                ..cause(CauseKind::OtherVersion)
            },
            _ => {
                let absent = remedies::uninstalled(all, owner, stem_of(name));
                let is_systems =
                    system_packages::providing(name).is_some_and(|package| self.may_vary || !package.varies);
                match (is_systems, all.set()[owner].package.installation.conda.is_some()) {
                    (false, _) | (_, true) if !absent.is_empty() => {
                        cause(CauseKind::Dependency).with_uninstalled(absent)
                    }
                    _ => Cause {
                        remedies: Vec::from_iter(is_systems.then(|| Remedy::SystemLibrary(name.into()))),
                        ..cause(CauseKind::Library)
                    },
                }
            }
        }
    }

    fn symbols(
        &self,
        file: FileId,
        names: &[String],
        lacking: Option<FileId>,
        version: Option<&str>,
    ) -> Cause {
        const COMPARED: usize = 8;
        let (all, set, owner) = (self.all, self.all.set(), self.all.set().owner(file));
        let holder = lacking.map(|library| set.owner(library));
        let range = lacking.and_then(|library| TorchRange::beside(&all.graph, file, library));
        let misfit = if range.is_some() { MisfitKind::TorchRelease } else { MisfitKind::Symbols };
        let remedies = Vec::from_iter(holder.map(|holder| Misfit::remedy(owner, holder, misfit)));
        let cause = |kind| Cause {
            built_for: range.and_then(TorchRange::built_for_words),
            library: lacking,
            holder: holder.filter(|holder| *holder != owner),
            remedies: remedies.clone(),
            ..self.of_file(kind, file)
        };
        if let Some((library, holder)) = lacking.zip(holder) {
            if let Some(overwrite) =
                all.overwrites[holder].iter().find(|each| each.file == library && each.is_winner_known)
            {
                let (found, remedies) = (
                    Some(set[overwrite.loser].package.label()),
                    vec![Remedy::Restore { winner: holder, loser: overwrite.loser }],
                );
                return Cause { found, remedies, holder: Some(holder), ..cause(CauseKind::Overwritten) };
            }
            if (InstalledDist { all, id: owner }).setting_behind(library) == Some(Via::LibraryPath) {
                return cause(CauseKind::LibraryPath);
            }
            if let Some((family, Some(_))) =
                version.map(split_version).filter(|_| set[holder].package.metadata.tags.is_empty())
            {
                let own = set[library]
                    .elf
                    .version_definitions
                    .iter()
                    .filter(|each| split_version(each).0 == family);
                let found = own.max_by_key(|each| split_version(each).1.and_then(version_numbers)).cloned();
                let is_condas = set[holder].package.installation.conda.is_some();
                return Cause {
                    wanted: version.map(Into::into),
                    found,
                    remedies: Vec::from_iter(is_condas.then_some(Remedy::CondaUpdate(holder))),
                    ..cause(CauseKind::SymbolVersion)
                };
            }
        }
        let libraries = all.graph.closure(file);
        match names
            .iter()
            .filter(|name| name.starts_with("_Z"))
            .take(COMPARED)
            .find_map(|name| string_abi::of_mismatch(set, &libraries, name))
        {
            Some(abi) => Cause {
                wanted: Some(abi.to_string()),
                found: Some((1 - abi).to_string()),
                ..cause(CauseKind::StringAbi)
            },
            None if lacking.is_none() && names.iter().all(|name| is_python_symbol(name.as_bytes())) => {
                Cause { found: self.python(), ..cause(CauseKind::PythonSymbols) }
            }
            None => cause(CauseKind::Symbols),
        }
    }
}

/// `Python 3.8` for `cpython-38-x86_64-linux-gnu`. Any other tag stands for itself.
fn release_of(tag: &str) -> String {
    tag.strip_prefix("cpython-3")
        .and_then(|rest| rest.split('-').next())
        .map_or(tag.into(), |minor| format!("Python 3.{minor}"))
}
