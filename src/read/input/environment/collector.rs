//! Gives each library and Python file on disk to the distribution whose copy it is.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::locate::Environment;
use super::record::{self, Owner, RecordedFile};
use crate::read::input::entry::Entry;
use crate::read::input::files::{FileKind, Files};
use crate::read::input::package::{MismatchKind, Package, RecordMismatch};
use crate::read::input::target::installed_path;
use crate::read::input::wheel::SITE_PACKAGES;
use crate::support::{Unchecked, may_be_library};

/// The folder that installed paths are relative to.
#[derive(Clone, Copy, PartialEq)]
pub enum PathBase {
    /// The root of the target system.
    Machine,
    /// The prefix, as a wheel's do, so that wheels can be laid over it.
    Prefix,
}

pub struct Collector<'a> {
    pub environment: &'a Environment,
    pub frame: PathBase,
    pub sites: Vec<PathBuf>,
    pub packages: Vec<Package>,
    /// By a library's path with its folders resolved: each package that records it, by index, with the
    /// record.
    claims: BTreeMap<PathBuf, Vec<(usize, RecordedFile)>>,
    /// Each Python file with the index of its package.
    sources: Vec<(usize, RecordedFile)>,
    /// For the path of each of those, whether it is known to be on disk.
    is_on_disk: HashMap<OsString, bool>,
    real_folders: HashMap<PathBuf, PathBuf>,
}

pub fn is_library(path: &Path) -> bool {
    may_be_library(&path.to_string_lossy())
}

/// Bytecode counts where it lies in the place of its source.
pub fn is_source(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b".py") || is_bytecode(path)
}

fn is_bytecode(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b".pyc")
        && !path.parent().is_some_and(|folder| folder.ends_with("__pycache__"))
}

impl<'a> Collector<'a> {
    pub fn new(environment: &'a Environment, frame: PathBase, sites: Vec<PathBuf>) -> Self {
        let (packages, claims, sources, is_on_disk, real_folders) = Default::default();
        Self { environment, frame, sites, packages, claims, sources, is_on_disk, real_folders }
    }

    pub fn files(&self) -> &'a Files {
        &self.environment.system.files
    }

    pub fn add(&mut self, Owner { mut package, claims }: Owner) {
        for claim in claims {
            if is_source(&claim.path) {
                self.is_on_disk.entry(claim.path.clone().into()).or_default();
                self.sources.push((self.packages.len(), claim));
            } else if is_library(&claim.path) || claim.path.extension().is_none() {
                let path = self.through_real_folders(&claim.path);
                if path != claim.path && is_library(&path) {
                    package.aliases.push((self.installed(&claim.path), self.installed(&path)));
                }
                let claims = self.claims.entry(path).or_default();
                // A record may list a path twice, and the later copy is the one that was left on disk.
                claims.pop_if(|(owner, _)| *owner == self.packages.len());
                claims.push((self.packages.len(), claim));
            }
        }
        self.packages.push(package);
    }

    pub fn is_claimed(&mut self, path: &Path) -> bool {
        if is_source(path) {
            let has = |path: &Path| self.is_on_disk.contains_key(path.as_os_str());
            return has(path) || (is_bytecode(path) && has(&path.with_extension("py")));
        }
        let real = self.through_real_folders(path);
        self.claims.contains_key(&real)
    }

    /// Spares a Python file that a walk has found a look at the disk of its own.
    pub fn found(&mut self, path: &Path) {
        if let Some(is_on_disk) = self.is_on_disk.get_mut(path.as_os_str()) {
            *is_on_disk = true;
        }
    }

    pub fn into_packages(mut self, unchecked: &mut Unchecked) -> Vec<Package> {
        self.place_sources();
        self.place_libraries(unchecked);
        self.packages
    }

    /// An empty `__init__.py` is no loss, and nor is a source whose bytecode took its place.
    fn place_sources(&mut self) {
        let files = self.files();
        for (owner, RecordedFile { path, size, .. }) in std::mem::take(&mut self.sources) {
            let is_on_disk = self.is_on_disk[path.as_os_str()] || files.exists(&path);
            let entry = self.entry(&path, size.or_else(|| Some(files.stat(&path).ok()?.1)).unwrap_or(0));
            if is_on_disk {
                self.packages[owner].entries.push(entry);
            } else if let Ok((_, size)) = files.stat(&path.with_extension("pyc")) {
                let bytecode = self.entry(&path.with_extension("pyc"), size);
                self.packages[owner].entries.push(bytecode);
            } else if size != Some(0) && !is_bytecode(&path) {
                let Entry { path, installed, .. } = entry;
                self.packages[owner].mismatches.push(RecordMismatch {
                    path,
                    installed,
                    kind: MismatchKind::Deleted,
                });
            }
        }
    }

    /// The last part stays, since `$ORIGIN` is the folder in which a library was found.
    fn through_real_folders(&mut self, path: &Path) -> PathBuf {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return path.into() };
        let files = self.files();
        let real = || files.canonicalize(folder).unwrap_or_else(|_| folder.into());
        self.real_folders.entry(folder.into()).or_insert_with(real).join(name)
    }

    fn in_site<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        self.sites.iter().find_map(|site| path.strip_prefix(site).ok())
    }

    fn installed(&self, path: &Path) -> String {
        if self.frame == PathBase::Machine {
            return installed_path(path);
        }
        let in_prefix = self.environment.prefix.as_ref().and_then(|prefix| path.strip_prefix(prefix).ok());
        match (self.in_site(path), in_prefix) {
            (Some(rest), _) => format!("{SITE_PACKAGES}/{}", rest.display()),
            (None, Some(rest)) => rest.to_string_lossy().into(),
            (None, None) => installed_path(path),
        }
    }

    fn entry(&self, path: &Path, size: u64) -> Entry {
        let shown = self.in_site(path).unwrap_or(path).to_string_lossy().into();
        self.files().entry(path, shown, self.installed(path), size)
    }

    fn place_libraries(&mut self, unchecked: &mut Unchecked) {
        let (files, mut libraries) = (self.files(), Vec::from_iter(std::mem::take(&mut self.claims)));
        // A file that may be a program matters only where two distributions record different content.
        libraries.retain(|(path, claims)| {
            is_library(path) || claims.iter().any(|(_, claim)| claim.differs_from(&claims[0].1))
        });
        // Links come last, so that a file goes by its own name where it has one.
        libraries.sort_by_cached_key(|(path, _)| files.is_symlink(path));
        let mut placed = HashMap::<_, (usize, String)>::default();
        for (path, claims) in libraries {
            let found = files.stat(&path);
            let entry = self.entry(&path, found.as_ref().map_or(0, |(_, size)| *size));
            let lose = |packages: &mut [Package], owner: usize, kind| {
                packages[owner].mismatches.push(RecordMismatch {
                    path: entry.path.clone(),
                    installed: entry.installed.clone(),
                    kind,
                });
            };
            match found {
                Ok((FileKind::File, _)) => {}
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
            let known = copy_on_disk(&entry, &claims);
            let (owner, winner) = known.unwrap_or(&claims[0]);
            for (loser, _) in claims.iter().filter(|(_, claim)| claim.differs_from(winner)) {
                lose(
                    &mut self.packages,
                    *loser,
                    if known.is_some() { MismatchKind::Overwritten } else { MismatchKind::Contested },
                );
            }
            if known.is_some() && winner.size.is_some_and(|recorded| entry.size < recorded) {
                lose(&mut self.packages, *owner, MismatchKind::Shorter);
            }
            let real = if files.is_symlink(&path) {
                files.canonicalize(&path).unwrap_or(path.clone())
            } else {
                path.clone()
            };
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
fn copy_on_disk<'a>(entry: &Entry, claims: &'a [(usize, RecordedFile)]) -> Option<&'a (usize, RecordedFile)> {
    if claims.iter().all(|(_, claim)| !claim.differs_from(&claims[0].1)) {
        return claims.first();
    }
    let fitting: Vec<_> =
        claims.iter().filter(|(_, claim)| claim.size.is_none_or(|own| own == entry.size)).collect();
    if fitting.len() == 1 {
        return Some(fitting[0]);
    }
    let digest = record::digest_of(entry).ok();
    fitting.into_iter().find(|(_, claim)| claim.digest == digest)
}
