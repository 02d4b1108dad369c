//! Why a search does not give a package the library that it needs, and what would repair that.

use std::collections::BTreeSet;

use pep508_rs::pep440_rs::Version;

use super::search::{PackageSearch, Whereabouts};
use crate::engine::imports::explain::Explainer;
use crate::engine::imports::fault::{Fault, FaultKind};
use crate::engine::imports::load_error::LoadError;
use crate::engine::imports::remedies::{self, Misfit, MisfitKind, Remedy};
use crate::engine::neighbours::InstalledDist;
use crate::engine::provider::packages;
use crate::engine::resolve::opened::declared_toolkit;
use crate::read::model::FileId;
use crate::read::requirements::{self, Requirement, Versions, series};
use crate::read::scan::cuda::libraries;
use crate::support::{LibraryName, folder_of};

/// A library that was looked for.
pub struct Sought<'a> {
    pub name: &'a str,
    pub caller: Option<FileId>,
    /// For a part, the name of its front library, by which its package is known.
    pub front: Option<&'a str>,
}

impl PackageSearch<'_> {
    pub fn gone(&self, name: &str) -> Option<Fault> {
        let broken = self.process.context.damaged.get(name)?.clone();
        let explainer = Explainer { all: self.all, interpreter: self.interpreter, may_vary: false };
        Some(explainer.fault(&LoadError::Broken(broken)))
    }

    /// `None` where the place will do.
    pub fn explain(&self, sought: &Sought, place: Whereabouts) -> Option<Fault> {
        let (set, name) = (self.all.set(), sought.name);
        let library = LibraryName::parse(sought.front.unwrap_or(name));
        let supplier = || self.all.graph.dependencies[self.owner].supplier(&library);
        match place {
            Whereabouts::Package(copy) => self.ruled_out(name, copy),
            Whereabouts::Elsewhere => None,
            // Among wheels, an installer would still fetch the dependency.
            _ if supplier().is_some() && !self.process.context.is_installed() => None,
            _ if supplier().is_some() && set[self.owner].package.installation.conda.is_none() => {
                Some(self.fault(FaultKind::Dependency, name).for_want_of(vec![supplier()?.into()]))
            }
            Whereabouts::OutOfReach(copy) => {
                let folder = match self.interpreter.system {
                    Some(_) => format!("/{}", set[copy].folder()),
                    None => folder_of(&set[copy].path).into(),
                };
                Some(Fault {
                    holder: Some(set.owner(copy)),
                    remedies: vec![Remedy::set("LD_LIBRARY_PATH", folder.clone())],
                    folders: [folder].into(),
                    preloader: self.entry.and_then(|entry| entry.preloader.clone()),
                    ..self.fault(FaultKind::Unreachable, name)
                })
            }
            Whereabouts::Nowhere => Some(self.nowhere(sought)),
        }
    }

    fn nowhere(&self, sought: &Sought) -> Fault {
        let (set, name) = (self.all.set(), sought.front.unwrap_or(sought.name));
        let is_nvidias = libraries::is_nvidias(name);
        let other = set.files_of(self.owner).next().and_then(|file| {
            InstalledDist { all: self.all, id: self.owner }.other_version(file, name, is_nvidias)
        });
        let other = other.filter(|&copy| is_nvidias || self.all.depends_on(self.owner, set.owner(copy)));
        let (requirement, unsearched) = self.supplier(name, sought.caller).unzip();
        let is_admitted = requirement.as_ref().is_some_and(|each| !each.versions.is_empty());
        let holder = other.map(|copy| set.owner(copy));
        let remedies = match (&requirement, holder) {
            _ if set[self.owner].package.installation.conda.is_some() => Vec::new(),
            (Some(requirement), _) if is_admitted => {
                let install = remedies::require(self.all, self.owner, requirement, MisfitKind::Soname);
                let search = unsearched.flatten().map(|folder| Remedy::set("LD_LIBRARY_PATH", folder));
                [install].into_iter().chain(search).collect()
            }
            (None, Some(holder)) => vec![Misfit::remedy(self.owner, holder, MisfitKind::Soname)],
            _ => Vec::new(),
        };
        Fault {
            holder,
            found: other.map(|copy| set[copy].own_name().into()),
            requirements: requirement.iter().filter(|_| is_admitted).map(Requirement::text).collect(),
            remedies,
            ..self.fault(
                if other.is_some() { FaultKind::OtherVersion } else { FaultKind::Library },
                sought.name,
            )
        }
    }

    /// The owner's own requirements, with those of the extras that its data names.
    fn requirements_on(&self, project: &str) -> Vec<Requirement> {
        let extras = BTreeSet::from_iter(self.entry.iter().flat_map(|entry| &entry.extras).cloned());
        let mut all = requirements::declared(&self.all.set()[self.owner].package.metadata, &extras);
        all.retain(|each| each.name == project);
        all
    }

    fn ruled_out(&self, name: &str, copy: FileId) -> Option<Fault> {
        let holder = self.all.set().owner(copy);
        let metadata = &self.all.set()[holder].package.metadata;
        let (project, version) =
            (metadata.project().filter(|_| self.entry.is_some())?, metadata.version.as_ref()?);
        let own = self.requirements_on(&project);
        let requirement = own.first().filter(|_| !own.iter().any(|each| each.admits(version)))?;
        let is_too_old =
            requirement.versions.is_disjoint(&Versions::lower_than(version.parse::<Version>().ok()?));
        let remedy = remedies::require(self.all, self.owner, requirement, MisfitKind::Symbols);
        Some(Fault {
            holder: Some(holder),
            requirements: [requirement.text()].into(),
            remedies: Vec::from_iter(is_too_old.then_some(remedy)),
            ..self.fault(if is_too_old { FaultKind::TooOld } else { FaultKind::TooNew }, name)
        })
    }

    /// The requirement that installs one of NVIDIA's libraries, and its folder if the search misses that.
    fn supplier(&self, name: &str, caller: Option<FileId>) -> Option<(Requirement, Option<String>)> {
        let (set, library) = (self.all.set(), LibraryName::parse(name));
        let (text, folders) = packages::holding(library.stem, self.toolkit(name)?)?;
        let package = Requirement::parse(&text)?;
        let known = packages::named(&packages::split_toolkit(&package.name).0)?;
        let admitted = self.all.joint_requirement(&package.name, self.requirements_on(&package.name));
        let major = library.major().filter(|_| known.versioned_as_soname || known.versioned_as_toolkit);
        let major = major.filter(|major| {
            !admitted.as_ref().is_some_and(|each| each.versions.subset_of(&series(&[*major])))
        });
        let major = major.and_then(|major| Requirement::parse(&format!("{}=={major}.*", package.name)));
        let own = &set[set.files_of(self.owner).next()?].installed;
        let site = self.interpreter.search_path.iter().find(|site| own.starts_with(*site))?;
        let folder = format!("{site}/{}", folders.first()?);
        let is_found = self.leads_to(&self.folders(caller), &folder);
        Some((
            Requirement::joined([Some(package), admitted, major].into_iter().flatten().collect())?,
            (!is_found).then(|| format!("/{folder}")),
        ))
    }

    /// The CUDA major: by the package's data or name, or else by the first name that tells one.
    fn toolkit(&self, library: &str) -> Option<u32> {
        let set = self.all.set();
        let told = |name: &str| match libraries::toolkits_of(name)[..] {
            [only] => Some(only),
            _ => None,
        };
        let own = || {
            let files = set.files_of(self.owner).map(|file| &set[file]);
            let mut names = files.flat_map(|file| {
                let opened = file.library_names.get().into_iter().flat_map(|names| names.opened());
                file.elf.needed.iter().map(String::as_str).chain(opened)
            });
            names.find_map(told)
        };
        told(library).or_else(|| declared_toolkit(set, self.owner)).or_else(own)
    }

    fn fault(&self, kind: FaultKind, name: &str) -> Fault {
        Fault { names: [name.into()].into(), ..Fault::new(kind, self.owner) }
    }
}
