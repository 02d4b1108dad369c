//! Reads an environment as packages: those with a record, conda's, and the files that have none.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::collector::{Collector, PathBase, is_library, is_source};
use super::editable;
use super::locate::{Environment, is_dist_info, is_site};
use super::record::{self, Owner, RecordedFile};
use super::search_path::SearchPath;
use super::stale;
use crate::read::input::files::FileKind;
use crate::read::input::metadata::Tag;
use crate::read::input::package::{Package, PackageKind};
use crate::support::{ErrorKind, Unchecked, file_name, folder_of, may_be_library};

/// Also gives the search path, with the folders of editable installs at its end.
pub fn packages(
    environment: &Environment,
    frame: PathBase,
    unchecked: &mut Unchecked,
) -> (Vec<Package>, SearchPath) {
    let files = &environment.system.files;
    let mut search_path = SearchPath::of(environment, frame == PathBase::Machine);
    let (sites, plain): (Vec<_>, Vec<_>) =
        search_path.folders.iter().cloned().partition(|folder| is_site(files, folder));
    let mut collector = Collector::new(environment, frame, sites);
    let is_wanted = |path: &str| match path.contains("/site-packages/") {
        true => may_be_library(path) || path.ends_with(".py") || path.ends_with(".dist-info/RECORD"),
        false => may_be_library(path) && folder_of(path) == "lib",
    };
    let conda = environment
        .prefix
        .as_ref()
        .map(|prefix| record::conda_packages(files, prefix, is_wanted, unchecked))
        .unwrap_or_default();
    let hidden = collector.claim_recorded(&conda, &mut search_path, unchecked);
    collector.claim_for_conda(conda);
    for folder in collector.sites.clone().iter().chain(&plain) {
        collector.claim_for_eggs(folder, unchecked);
    }
    search_path.eggs.iter().filter_map(|path| record::egg(path)).for_each(|egg| collector.add(egg));
    collector.claim_the_rest(&plain, &hidden, unchecked);
    let mut packages = collector.into_packages(unchecked);
    for package in packages.iter_mut().filter(|_| frame == PathBase::Machine) {
        package.metadata.installed_for = environment.python().map(|python| {
            let (abi, platform) =
                (python.tag().replace("cpython-", "cp"), format!("linux_{}", environment.system.machine));
            Tag { python: format!("cp3{}", python.minor), abi, platform }
        });
    }
    (packages, search_path)
}

impl Collector<'_> {
    /// Gives the files of distributions that a namesake in an earlier site folder hides.
    fn claim_recorded(
        &mut self,
        conda: &[Owner],
        search_path: &mut SearchPath,
        unchecked: &mut Unchecked,
    ) -> HashSet<PathBuf> {
        let files = self.files();
        let is_wanted = |path: &str| {
            is_source(path.as_ref())
                || path.ends_with(".pth")
                || may_be_library(path)
                || !file_name(path).contains('.')
        };
        let records = conda.iter().flat_map(|owner| {
            owner
                .claims
                .iter()
                .filter(|claim| claim.path.ends_with("RECORD"))
                .map(move |claim| (claim, owner))
        });
        let by_record: HashMap<_, _> = records
            .filter_map(|(claim, owner)| Some((files.canonicalize(&claim.path).ok()?, owner)))
            .collect();
        let (mut first_sites, mut hidden) = (HashMap::new(), HashSet::new());
        for (index, site) in self.sites.clone().iter().enumerate() {
            let read = |folder: PathBuf| {
                let mut own = Unchecked::default();
                (record::dist_info(files, &folder, is_wanted, &mut own), own)
            };
            let folders = files.children(site).into_par_iter().filter(|child| is_dist_info(child));
            let mut owners = Vec::new();
            for (owner, own) in folders.map(read).collect::<Vec<_>>() {
                unchecked.absorb(own);
                owners.push(owner);
            }
            for mut owner in stale::without_stale(files, owners, unchecked) {
                if *first_sites.entry(owner.project()).or_insert(index) < index {
                    hidden.extend(owner.claims.into_iter().map(|claim| claim.path));
                    continue;
                }
                if let Some(package) = by_record.get(&owner.package.location.join("RECORD")) {
                    owner.adopt(files, package);
                }
                for source in editable::sources(files, &owner, site)
                    .into_iter()
                    .filter(|source| !self.sites.contains(source))
                {
                    owner.claims.extend(
                        editable::files_under(files, &source).into_iter().map(RecordedFile::unrecorded),
                    );
                    let is_package = files.exists(&source.join("__init__.py"));
                    search_path.add(files, source.parent().filter(|_| is_package).unwrap_or(&source).into());
                }
                self.add(owner);
            }
        }
        hidden
    }

    /// RECORD knows better where it knows. pip leaves conda's record behind when it replaces a package, so a
    /// file that is gone from a site folder is no loss.
    fn claim_for_conda(&mut self, conda: Vec<Owner>) {
        let files = self.files();
        for mut owner in conda {
            let lib = self.environment.prefix.as_ref().map(|prefix| prefix.join("lib"));
            // Some packages ship links that lead nowhere.
            let is_lost = |path: &Path| path.parent() == lib.as_deref() && !files.is_symlink(path);
            owner.claims.retain(|claim| {
                !claim.path.ends_with("RECORD")
                    && !self.is_claimed(&claim.path)
                    && (files.exists(&claim.path) || is_lost(&claim.path))
            });
            if !owner.claims.is_empty() {
                self.add(owner);
            }
        }
    }

    /// `setup.py develop` leaves its `.egg-info` in the source folder, which a `.pth` file lists.
    fn claim_for_eggs(&mut self, folder: &Path, unchecked: &mut Unchecked) {
        let files = self.files();
        for info in files
            .children(folder)
            .iter()
            .filter(|child| child.extension().is_some_and(|suffix| suffix == "egg-info"))
        {
            let Some((package, modules)) = record::egg_info(files, info, unchecked) else { continue };
            let modules = modules.unwrap_or_else(|| {
                Vec::from_iter(package.metadata.project().map(|name| name.replace('-', "_")))
            });
            let is_listed = |child: &PathBuf| {
                child
                    .file_name()
                    .and_then(|name| name.to_str()?.split('.').next())
                    .is_some_and(|name| modules.iter().any(|module| module == name))
            };
            let under = files
                .children(folder)
                .into_iter()
                .filter(is_listed)
                .filter(|child| child != info)
                .flat_map(|child| editable::files_under(files, &child));
            let claims = self.unclaimed(under);
            if !claims.is_empty() {
                self.add(Owner { package, claims });
            }
        }
    }

    /// Adds the files that no package records, which Python and the loader find all the same.
    fn claim_the_rest(&mut self, plain: &[PathBuf], hidden: &HashSet<PathBuf>, unchecked: &mut Unchecked) {
        for (index, folder) in self.sites.clone().iter().chain(plain).enumerate() {
            let name = folder.to_string_lossy();
            let mut claims = if index < self.sites.len() {
                let (found, failures) = self.files().walk(folder, |child, _| !child.ends_with("__pycache__"));
                for (path, error) in failures {
                    unchecked.refuse(
                        &name,
                        None,
                        ErrorKind::Io.because(format!("cannot list {}: {error}", path.display())),
                    );
                }
                // The walk follows no link, and Python does.
                let (files, children) = (self.files(), self.files().list(folder).unwrap_or_default());
                let links = children.into_iter().filter(|(_, kind)| *kind == FileKind::Link);
                let linked = links.flat_map(|(name, _)| editable::files_under(files, &folder.join(name)));
                self.unclaimed(found.into_iter().chain(linked.filter(|path| path.parent() != Some(folder))))
            } else {
                self.unclaimed(editable::modules_in(self.files(), folder).into_iter())
            };
            claims.retain(|claim| {
                !hidden.contains(&claim.path) && (self.frame == PathBase::Machine || is_library(&claim.path))
            });
            if !claims.is_empty() {
                self.add(Owner {
                    package: Package::empty(&name, PackageKind::Folder, folder.clone()),
                    claims,
                });
            }
        }
    }

    fn unclaimed(&mut self, files: impl Iterator<Item = PathBuf>) -> Vec<RecordedFile> {
        let is_new = |path: &PathBuf| {
            self.found(path);
            !self.is_claimed(path)
        };
        files
            .filter(|path| is_source(path) || is_library(path))
            .filter(is_new)
            .map(RecordedFile::unrecorded)
            .collect()
    }
}
