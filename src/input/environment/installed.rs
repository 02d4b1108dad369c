//! Reads an environment as packages. Each library on disk goes to the distribution whose copy it is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::editable;
use super::locate::{Environment, children, is_dist_info, is_site};
use super::record::{self, Claim, Owner};
use crate::input::entry::Entry;
use crate::input::package::{Kind, MismatchKind, Package, RecordMismatch};
use crate::input::wheel::SITE_PACKAGES;
use crate::support::{ErrorKind, Unchecked, file_name, folder_of, may_be_library};

/// The folder that installed paths are relative to.
#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    /// The root of the target system.
    Machine,
    /// The prefix, as a wheel's do, so that wheels can be laid over it.
    Prefix,
}

struct Collector<'a> {
    environment: &'a Environment,
    frame: Frame,
    sites: Vec<PathBuf>,
    packages: Vec<Package>,
    /// By a library's path with its folders resolved: each package that records it, by index, with the
    /// record.
    claims: BTreeMap<PathBuf, Vec<(usize, Claim)>>,
    real_folders: HashMap<PathBuf, PathBuf>,
}

pub fn packages(environment: &Environment, frame: Frame, unchecked: &mut Unchecked) -> Vec<Package> {
    let user_site = environment.user_site.iter().filter(|_| frame == Frame::Machine);
    let mut sites: Vec<_> = user_site.chain(&environment.sites).cloned().collect();
    for added in listed_folders(&sites) {
        if !sites.contains(&added) && is_site(&added) {
            sites.push(added);
        }
    }
    let mut survey = Collector {
        environment,
        frame,
        sites,
        packages: Vec::new(),
        claims: BTreeMap::new(),
        real_folders: HashMap::new(),
    };
    let hidden = survey.claim_recorded(unchecked);
    survey.claim_for_conda(unchecked);
    survey.claim_the_rest(&hidden, unchecked);
    survey.place_libraries(unchecked);
    survey.packages
}

fn listed_folders(sites: &[PathBuf]) -> Vec<PathBuf> {
    let files = sites.iter().flat_map(|site| children(site));
    let lists = files.filter(|path| path.extension().is_some_and(|suffix| suffix == "pth"));
    lists.flat_map(|pth| editable::listed_in(&pth)).collect()
}

fn is_library(path: &Path) -> bool {
    may_be_library(&path.to_string_lossy())
}

impl Collector<'_> {
    /// Gives the libraries of distributions that a namesake in an earlier site folder hides.
    fn claim_recorded(&mut self, unchecked: &mut Unchecked) -> HashSet<PathBuf> {
        let is_wanted = |path: &str| {
            path.ends_with(".py")
                || path.ends_with(".pth")
                || may_be_library(path)
                || !file_name(path).contains('.')
        };
        let (mut first_sites, mut hidden) = (HashMap::new(), HashSet::new());
        for (index, site) in self.sites.clone().iter().enumerate() {
            for folder in children(site).iter().filter(|child| is_dist_info(child)) {
                let mut owner = record::dist_info(folder, is_wanted, unchecked);
                let project = owner.package.metadata.project().unwrap_or(owner.package.name.clone());
                if *first_sites.entry(project).or_insert(index) < index {
                    hidden.extend(
                        owner.claims.into_iter().map(|claim| claim.path).filter(|path| is_library(path)),
                    );
                    continue;
                }
                let sources = editable::sources(&owner, site);
                let sources = sources.iter().filter(|source| !self.sites.contains(source));
                owner
                    .claims
                    .extend(sources.flat_map(|source| editable::files_under(source)).map(Claim::unrecorded));
                self.add(owner);
            }
        }
        hidden
    }

    /// Of conda's files, those in `lib` and in a site folder can be loaded. RECORD knows better where it
    /// knows.
    fn claim_for_conda(&mut self, unchecked: &mut Unchecked) {
        let Some(prefix) = &self.environment.prefix else { return };
        let is_wanted = |path: &str| {
            may_be_library(path) && (folder_of(path) == "lib" || path.contains("/site-packages/"))
        };
        for mut owner in record::conda_packages(prefix, is_wanted, unchecked) {
            owner.claims.retain(|claim| {
                let path = self.through_real_folders(&claim.path);
                !self.claims.contains_key(&path) && path.exists()
            });
            if !owner.claims.is_empty() {
                self.add(owner);
            }
        }
    }

    /// Adds the libraries that no package records, which the loader finds all the same.
    fn claim_the_rest(&mut self, hidden: &HashSet<PathBuf>, unchecked: &mut Unchecked) {
        for site in self.sites.clone() {
            let (name, mut claims) = (site.to_string_lossy(), Vec::new());
            for entry in
                WalkDir::new(&site).into_iter().filter_entry(|entry| entry.file_name() != "__pycache__")
            {
                match entry {
                    Ok(entry) if is_library(entry.path()) && !self.claims.contains_key(entry.path()) => {
                        claims.push(Claim::unrecorded(entry.into_path()));
                    }
                    Ok(_) => {}
                    Err(error) => unchecked.refuse(&name, None, ErrorKind::Io.because(error.to_string())),
                }
            }
            claims.retain(|claim| !hidden.contains(&claim.path));
            if !claims.is_empty() {
                self.add(Owner { package: Package::empty(&name, Kind::Folder, site.clone()), claims });
            }
        }
    }

    fn add(&mut self, Owner { mut package, claims }: Owner) {
        for claim in claims {
            if is_library(&claim.path) || claim.path.extension().is_none() {
                let path = self.through_real_folders(&claim.path);
                self.claims.entry(path).or_default().push((self.packages.len(), claim));
            } else if claim.path.extension().is_some_and(|suffix| suffix == "py") {
                package.entries.push(self.entry(&claim.path, claim.size.unwrap_or(0)));
            }
        }
        self.packages.push(package);
    }

    /// The last part stays, since `$ORIGIN` is the folder in which a library was found.
    fn through_real_folders(&mut self, path: &Path) -> PathBuf {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return path.into() };
        let real = || folder.canonicalize().unwrap_or_else(|_| folder.into());
        self.real_folders.entry(folder.into()).or_insert_with(real).join(name)
    }

    fn entry(&self, path: &Path, size: u64) -> Entry {
        let in_site = self.sites.iter().find_map(|site| path.strip_prefix(site).ok());
        let in_prefix = self.environment.prefix.as_ref().and_then(|prefix| path.strip_prefix(prefix).ok());
        let installed = match (self.frame, in_site, in_prefix) {
            (Frame::Prefix, Some(rest), _) => format!("{SITE_PACKAGES}/{}", rest.display()),
            (Frame::Prefix, None, Some(rest)) => rest.to_string_lossy().into(),
            _ => self.environment.system.installed_path(path).unwrap_or_default(),
        };
        Entry::on_disk(in_site.unwrap_or(path).to_string_lossy().into(), installed, size, path.into())
    }

    fn place_libraries(&mut self, unchecked: &mut Unchecked) {
        let mut libraries = Vec::from_iter(std::mem::take(&mut self.claims));
        // A file that may be a program matters only where two distributions record different content.
        libraries.retain(|(path, claims)| {
            is_library(path) || claims.iter().any(|(_, claim)| claim.differs_from(&claims[0].1))
        });
        // Links come last, so that a file goes by its own name where it has one.
        libraries.sort_by_cached_key(|(path, _)| path.is_symlink());
        let mut placed = HashMap::<_, (usize, String)>::new();
        for (path, claims) in libraries {
            let found = path.metadata();
            let entry = self.entry(&path, found.as_ref().map_or(0, |metadata| metadata.len()));
            let lose = |packages: &mut [Package], owner: usize, kind| {
                packages[owner].mismatches.push(RecordMismatch { installed: entry.installed.clone(), kind });
            };
            match found {
                Ok(metadata) if metadata.is_file() => {}
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    unchecked.refuse(&self.packages[claims[0].0].name, Some(&entry.path), error.into());
                    continue;
                }
                _ => {
                    claims
                        .iter()
                        .for_each(|(owner, _)| lose(&mut self.packages, *owner, MismatchKind::Deleted));
                    continue;
                }
            }
            let known = copy_on_disk(&path, entry.size, &claims);
            let (owner, winner) = known.unwrap_or(&claims[0]);
            for (loser, _) in claims.iter().filter(|(_, claim)| claim.differs_from(winner)) {
                lose(
                    &mut self.packages,
                    *loser,
                    if known.is_some() { MismatchKind::Overwritten } else { MismatchKind::Contested },
                );
            }
            let real =
                if path.is_symlink() { path.canonicalize().unwrap_or(path.clone()) } else { path.clone() };
            let (holder, target) = placed
                .entry((path.parent().map(PathBuf::from), real))
                .or_insert((*owner, entry.installed.clone()));
            match *target == entry.installed {
                true => self.packages[*holder].entries.push(entry),
                false => self.packages[*holder].symlinks.push((entry.installed, target.clone())),
            }
        }
    }
}

/// The claim that describes the file. It is hashed only where claims differ and sizes do not tell.
fn copy_on_disk<'a>(path: &Path, size: u64, claims: &'a [(usize, Claim)]) -> Option<&'a (usize, Claim)> {
    if claims.iter().all(|(_, claim)| !claim.differs_from(&claims[0].1)) {
        return claims.first();
    }
    let fitting: Vec<_> =
        claims.iter().filter(|(_, claim)| claim.size.is_none_or(|own| own == size)).collect();
    if fitting.len() == 1 {
        return Some(fitting[0]);
    }
    let digest = record::digest_of(path).ok();
    fitting.into_iter().find(|(_, claim)| claim.digest == digest)
}
