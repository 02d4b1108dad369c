//! Finds the fault behind a load error, and its remedies.

use super::fault::{Fault, FaultKind};
use super::load_error::{LoadError, Refusal};
use super::remedies::{self, Misfit, MisfitKind, Remedy};
use super::{string_abi, system_packages};
use crate::engine::load_plan::{Broken, Damage, Interpreter, is_standard};
use crate::engine::loader::Via;
use crate::engine::neighbours::{InstalledDist, ResolvedEnv};
use crate::engine::provider::is_python_symbol;
use crate::engine::resolve::{Resolution, TorchRange, UnresolvedCause};
use crate::read::model::{DistributionId, FileId, split_version, texts, version_numbers};
use crate::support::{file_name, stem_of};

pub struct Explainer<'a> {
    pub all: &'a ResolvedEnv,
    pub interpreter: &'a Interpreter<'a>,
    /// The import tries other builds too.
    pub may_vary: bool,
}

impl Explainer<'_> {
    fn of_file(&self, kind: FaultKind, file: FileId) -> Fault {
        let path = Some(self.all.set()[file].path.clone());
        Fault { files: [file].into(), path, ..Fault::new(kind, self.all.set().owner(file)) }
    }

    fn python(&self) -> Option<String> {
        self.interpreter.python.map(|python| format!("Python {python}"))
    }

    pub fn fault(&self, error: &LoadError) -> Fault {
        match error {
            LoadError::Module { importer, module } => self.module(*importer, module),
            LoadError::Unbound { importer, provider, name } => Fault {
                names: [name.to_string()].into(),
                holder: Some(*provider),
                remedies: vec![Misfit::remedy(*importer, *provider, MisfitKind::Name)],
                ..Fault::new(FaultKind::Name, *importer)
            },
            LoadError::Unread { owner, path, reason } => Fault {
                path: Some(path.to_string()),
                found: Some(reason.to_string()),
                ..Fault::new(FaultKind::Unread, *owner)
            },
            LoadError::Opened { by, name } => {
                let kind = if error.is_about_driver() { FaultKind::Driver } else { FaultKind::Library };
                let is_systems = system_packages::providing(name).is_some();
                let remedies = Vec::from_iter(is_systems.then(|| Remedy::SystemLibrary(name.to_string())));
                Fault { names: [name.to_string()].into(), remedies, ..Fault::new(kind, *by) }
            }
            LoadError::Broken(broken) => self.broken(broken),
            LoadError::Refused { file, refusal, detail } => {
                let (kind, name) = match refusal {
                    Refusal::NoLibrary => (FaultKind::Unloadable, None),
                    Refusal::OtherMachine => (FaultKind::OtherMachine, None),
                    Refusal::Defect => (FaultKind::Damaged, None),
                    Refusal::Need(name) => (FaultKind::NotALibrary, Some(name.clone())),
                };
                Fault {
                    names: name.into_iter().collect(),
                    found: Some(detail.clone()),
                    ..self.of_file(kind, *file)
                }
            }
            LoadError::Library { file, name } => {
                Fault { names: [name.clone()].into(), ..self.library(*file, name) }
            }
            LoadError::Order { file, name, copy } => Fault {
                names: [name.clone()].into(),
                holder: copy.map(|copy| self.all.set().owner(copy)),
                found: match copy {
                    Some(copy) => self.all.set().package_of(*copy).metadata.project(),
                    None => self.all.graph.supplier(*file, name).map(Into::into),
                },
                ..self.of_file(FaultKind::Order, *file)
            },
            LoadError::Symbols { file, names, lacking, version, may_be_defined } => Fault {
                names: names.iter().cloned().collect(),
                may_be_defined: *may_be_defined,
                ..self.symbols(*file, names, *lacking, version.as_deref())
            },
            LoadError::OtherCuda { file } => self.other_cuda(*file),
            LoadError::OldAbi { file } => self.old_abi(*file),
            LoadError::ExecutableStack { file } => self.of_file(FaultKind::ExecutableStack, *file),
            LoadError::StaticTls { file, bytes } => {
                Fault { wanted: Some(bytes.to_string()), ..self.of_file(FaultKind::StaticTls, *file) }
            }
        }
    }

    fn module(&self, importer: DistributionId, module: &str) -> Fault {
        let fault = Fault {
            names: [module.to_string()].into(),
            found: self.python().filter(|_| is_standard(module, None)),
            ..Fault::new(FaultKind::Module, importer)
        };
        let Some(wanted) = remedies::supplier_of(module) else {
            let absent = if fault.found.is_none() {
                remedies::uninstalled(self.all, importer, module)
            } else {
                Vec::new()
            };
            return fault.for_want_of(absent);
        };
        let remedies = vec![remedies::require(self.all, importer, &wanted, MisfitKind::Name)];
        Fault { requirements: [wanted.text()].into(), remedies, ..fault }
    }

    fn other_cuda(&self, file: FileId) -> Fault {
        let fault = self.of_file(FaultKind::OtherCuda, file);
        let Some(mismatch) = (InstalledDist { all: self.all, id: fault.owner }).cuda_mismatch() else {
            return fault;
        };
        let is_older = mismatch.own.iter().all(|own| *own < mismatch.frameworks);
        let kind = if is_older { MisfitKind::OlderCuda } else { MisfitKind::NewerCuda };
        Fault {
            holder: Some(mismatch.framework),
            wanted: Some(
                texts(mismatch.own.iter().map(|(major, minor)| format!("{major}.{minor}"))).join(", "),
            ),
            is_outside_data: mismatch.is_outside_data,
            found: Some(format!("{}.{}", mismatch.frameworks.0, mismatch.frameworks.1)),
            remedies: vec![Misfit::remedy(fault.owner, mismatch.framework, kind)],
            ..fault
        }
    }

    fn old_abi(&self, file: FileId) -> Fault {
        let fault = self.of_file(FaultKind::OldAbi, file);
        let Some((old, holder)) = (InstalledDist { all: self.all, id: fault.owner }).abi_mismatch() else {
            return fault;
        };
        let wanted = old.requirement();
        let require = |wanted| remedies::require(self.all, fault.owner, wanted, MisfitKind::OldAbi);
        Fault {
            holder: Some(holder),
            wanted: wanted.as_ref().map(|each| each.text()),
            remedies: wanted.iter().map(require).collect(),
            ..fault
        }
    }

    fn broken(&self, Broken { owner, path, damage }: &Broken) -> Fault {
        let fault = |kind| Fault {
            path: Some(path.to_string()),
            // A library is known by its name, and a Python file only by its path.
            names: [if path.ends_with(".py") { path } else { file_name(path) }.into()].into(),
            remedies: vec![Remedy::Reinstall(*owner)],
            ..Fault::new(kind, *owner)
        };
        match damage {
            Damage::Gone => fault(FaultKind::Gone),
            Damage::CutShort => fault(FaultKind::CutShort),
            Damage::NotElf(what) => Fault {
                found: Some(format!("it is {what}")),
                remedies: Vec::new(),
                ..fault(FaultKind::Unloadable)
            },
            Damage::OtherPython(tag) => {
                Fault { wanted: Some(release_of(tag)), found: self.python(), ..fault(FaultKind::OtherPython) }
            }
        }
    }

    fn library(&self, file: FileId, name: &str) -> Fault {
        let (all, owner) = (self.all, self.all.set().owner(file));
        let fault = |kind| self.of_file(kind, file);
        let Some(need) = all.graph.needs[file].iter().find(|need| need.name == name) else {
            return fault(FaultKind::Library);
        };
        match (&need.resolution, InstalledDist { all, id: owner }.outdated(file, need)) {
            (Resolution::Driver, _) => fault(FaultKind::Driver),
            (Resolution::Dependency(project), _) if all.set()[owner].package.installation.conda.is_none() => {
                fault(FaultKind::Dependency).for_want_of(vec![project.clone()])
            }
            (_, Some(other)) => Fault {
                remedies: vec![Misfit::remedy(owner, other.holder, MisfitKind::Soname)],
                holder: Some(other.holder),
                found: Some(other.name),
                is_foreseen: other.is_predicted,
                ..fault(FaultKind::OtherVersion)
            },
            _ => {
                let absent = remedies::uninstalled(all, owner, stem_of(name));
                let is_systems =
                    system_packages::providing(name).is_some_and(|package| self.may_vary || !package.varies);
                match (is_systems, all.set()[owner].package.installation.conda.is_some()) {
                    (false, _) | (_, true) if !absent.is_empty() => {
                        fault(FaultKind::Dependency).for_want_of(absent)
                    }
                    _ => Fault {
                        remedies: Vec::from_iter(is_systems.then(|| Remedy::SystemLibrary(name.into()))),
                        ..fault(FaultKind::Library)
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
    ) -> Fault {
        const COMPARED: usize = 8;
        let (all, set, owner) = (self.all, self.all.set(), self.all.set().owner(file));
        let holder = lacking.map(|library| set.owner(library));
        let range = lacking.and_then(|library| TorchRange::beside(&all.graph, file, library));
        let misfit = if range.is_some() { MisfitKind::TorchRelease } else { MisfitKind::Symbols };
        let remedies = Vec::from_iter(holder.map(|holder| Misfit::remedy(owner, holder, misfit)));
        let fault = |kind| Fault {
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
                return Fault {
                    holder: Some(holder),
                    overwritten: Some(overwrite.loser),
                    remedies: vec![Remedy::Restore { winner: holder, loser: overwrite.loser }],
                    ..fault(FaultKind::Overwritten)
                };
            }
            if (InstalledDist { all, id: owner }).setting_behind(library) == Some(Via::LibraryPath) {
                return fault(FaultKind::LibraryPath);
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
                return Fault {
                    wanted: version.map(Into::into),
                    found,
                    remedies: Vec::from_iter(is_condas.then_some(Remedy::CondaUpdate(holder))),
                    ..fault(FaultKind::SymbolVersion)
                };
            }
        }
        let first = all.graph.unresolved(file).iter().find(|each| each.name == names[0]);
        if let Some(unlinked) = first.filter(|each| each.cause == UnresolvedCause::Unlinked) {
            return Fault { wanted: unlinked.library.clone(), ..fault(FaultKind::Unlinked) };
        }
        let libraries = all.graph.closure(file);
        match names
            .iter()
            .filter(|name| name.starts_with("_Z"))
            .take(COMPARED)
            .find_map(|name| string_abi::of_mismatch(set, &libraries, name))
        {
            Some(abi) => Fault {
                wanted: Some(abi.to_string()),
                found: Some((1 - abi).to_string()),
                ..fault(FaultKind::StringAbi)
            },
            None if lacking.is_none() && names.iter().all(|name| is_python_symbol(name.as_bytes())) => {
                Fault { found: self.python(), ..fault(FaultKind::PythonSymbols) }
            }
            None => fault(FaultKind::Symbols),
        }
    }
}

/// `Python 3.8` for `cpython-38-x86_64-linux-gnu`. Any other tag stands for itself.
fn release_of(tag: &str) -> String {
    let Some(rest) = tag.strip_prefix("cpython-3") else { return tag.into() };
    match rest.split_once('-') {
        Some((minor, system)) if !system.contains("linux") => format!("Python 3.{minor} on {system}"),
        Some((minor, _)) => format!("Python 3.{minor}"),
        None => format!("Python 3.{rest}"),
    }
}
