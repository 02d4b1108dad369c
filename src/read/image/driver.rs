//! The copies of NVIDIA's driver in an image that the loader may find before the host's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::ld_config;
use super::open::Image;
use crate::read::input::{Entry, installed_path, location};
use crate::read::scan::cuda::libraries::{self, Role};
use crate::read::scan::cuda::{Driver, Identity, section_named};
use crate::read::scan::{File, read_elf, read_tables};
use crate::support::{LibraryName, Limits, file_name, may_be_library, stem_of};

/// The one folder that the toolkit puts first by itself, where the host's driver can use it.
const COMPAT: &str = "/usr/local/cuda/compat";

#[apply(choice)]
pub enum CopyKind {
    Stub,
    Driver,
    /// NVIDIA's package for forward compatibility.
    Compat,
}

/// What leads the loader to a folder, the strongest first.
#[apply(choice)]
pub enum Lead {
    LibraryPath,
    LdSoConf,
    /// The folder that the host's driver is put in.
    SystemFolder,
    /// The cache alone, which the toolkit makes again.
    Cache,
}

/// The libraries of the driver in one folder.
pub struct DriverCopy {
    /// With its links followed.
    pub folder: PathBuf,
    pub lead: Lead,
    /// libcuda first.
    pub names: Vec<String>,
    pub kind: CopyKind,
    /// From the real file's name.
    pub branch: Option<u32>,
    /// The branches of the host's driver that a compat package says it works with.
    pub hosts: Vec<u32>,
    /// Each file of `ld.so.conf` that lists the folder, with the number of the line.
    pub listed_in: Vec<(PathBuf, usize)>,
}

#[derive(Deserialize)]
struct CompatNote {
    driver: Vec<u32>,
}

impl DriverCopy {
    /// Whether a compat package works over a host's driver. Without a note, the toolkit too compares
    /// branches.
    pub fn works_over(&self, host: Driver) -> Option<bool> {
        let host = host.branch()?;
        if self.hosts.is_empty() { Some(self.branch? > host) } else { Some(self.hosts.contains(&host)) }
    }

    /// It is found only by a name without a version, since `ldconfig` makes no link in its folder.
    pub fn is_bare(&self) -> bool {
        self.lead == Lead::LibraryPath
            && self.listed_in.is_empty()
            && !self.names.iter().any(|name| name.ends_with(".so.1"))
    }
}

fn is_drivers(name: &str) -> bool {
    let library = libraries::by_stem(stem_of(name));
    may_be_library(name)
        && library.is_some_and(|library| library.role == Role::Driver && library.has_known_api())
}

/// Only a search of its bytes tells some stubs, which are all small.
fn read(entry: &Entry, limits: &Limits) -> Option<File> {
    const LARGEST_STUB: u64 = 1 << 20;
    let source = entry.open().ok()?;
    match entry.size <= LARGEST_STUB {
        true => read_elf(&*source, &entry.path, limits, &[]).ok(),
        false => read_tables(&*source, &entry.path, limits, true).ok(),
    }
}

fn compat_hosts(entry: &Entry, file: &File) -> Option<Vec<u32>> {
    const LONGEST: u64 = 4096;
    let note = section_named(file.elf.sections.as_deref(), ".note.cuda.fwd_compatibility");
    let bytes = entry.open().ok()?.read_up_to(note.start, (note.end - note.start).min(LONGEST)).ok()?;
    let json = bytes.split(|byte| *byte == 0).find(|part| part.starts_with(b"{\""))?;
    Some(serde_json::from_slice::<CompatNote>(json).ok()?.driver)
}

impl Image {
    pub fn library_path(&self) -> Vec<PathBuf> {
        self.system.library_path().into_iter().map(PathBuf::from).collect()
    }

    pub fn real_folder(&self, folder: &Path) -> Option<PathBuf> {
        self.system.files.canonicalize(&self.system.locate(folder)).ok()
    }

    pub fn driver_copies(&self, limits: &Limits) -> Vec<DriverCopy> {
        let system = Vec::from_iter(self.system.glibc_default_folders().iter().map(location));
        let listed = ld_config::folders(&self.system.files)
            .into_iter()
            .filter_map(|line| Some((self.real_folder(&line.folder)?, line)));
        let listed = Vec::from_iter(listed);
        let cached = self.system.cached_libraries().into_iter().filter(|(name, _)| is_drivers(name));
        // Of two folders in ld.so.conf, the cache prefers the first.
        let before_system =
            listed.iter().map(|(real, _)| real).take_while(|real| Some(*real) != system.first());
        let leads = (self.library_path().into_iter().map(|folder| (folder, Lead::LibraryPath)))
            .chain(system.iter().map(|folder| (folder.clone(), Lead::SystemFolder)))
            .chain(before_system.map(|folder| (folder.clone(), Lead::LdSoConf)))
            .chain(cached.map(|(_, folder)| (location(folder), Lead::Cache)));
        let mut seen = BTreeSet::new();
        let copy = |(folder, lead): (PathBuf, Lead)| {
            let folder = self.real_folder(&folder).filter(|real| seen.insert(real.clone()))?;
            let lines = listed
                .iter()
                .filter(|(real, _)| *real == folder)
                .map(|(_, line)| (line.file.clone(), line.number));
            let lead = if system.contains(&folder) { Lead::SystemFolder } else { lead };
            Some(DriverCopy { listed_in: lines.collect(), ..self.copy_in(&folder, lead, limits)? })
        };
        leads.filter_map(copy).collect()
    }

    fn copy_in(&self, folder: &Path, lead: Lead, limits: &Limits) -> Option<DriverCopy> {
        let files = &self.system.files;
        let paths = files.children(folder).into_iter().filter(|path| {
            is_drivers(&path.to_string_lossy())
                && !self.system.at_start.repointed.contains(&installed_path(path))
        });
        let library = |path: PathBuf| {
            let entry = files.file(&path, file_name(&path.to_string_lossy())).ok()?;
            let file = read(&entry, limits).filter(|file| file.elf.machine == self.system.machine)?;
            Some((files.canonicalize(&path).ok()?, entry, file))
        };
        let found = Vec::from_iter(paths.filter_map(library));
        let (real, entry, file) = found.iter().min_by_key(|(_, entry, _)| entry.path != "libcuda.so.1")?;
        let is_compat = real.parent().is_some_and(|folder| folder.to_string_lossy().contains("compat"));
        let kind = match file.cuda.identity {
            Some(Identity::Stub) => CopyKind::Stub,
            _ if is_compat => CopyKind::Compat,
            _ => CopyKind::Driver,
        };
        Some(DriverCopy {
            folder: folder.into(),
            lead,
            names: found.iter().map(|(_, entry, _)| entry.path.clone()).collect(),
            kind,
            branch: LibraryName::parse(&real.to_string_lossy()).major().filter(|branch| *branch > 1),
            hosts: compat_hosts(entry, file).unwrap_or_default(),
            listed_in: Vec::new(),
        })
    }

    /// The driver of a compat package that takes the place of the host's older one.
    pub fn forward_compat(&self, copies: &[DriverCopy], host: Driver, limits: &Limits) -> Option<Driver> {
        let usual = self.copy_in(COMPAT.as_ref(), Lead::LdSoConf, limits);
        let mut all = copies.iter().filter(|copy| copy.lead != Lead::Cache).chain(&usual);
        let copy = all.find(|copy| copy.kind == CopyKind::Compat && copy.works_over(host) == Some(true))?;
        Driver::of_branch(copy.branch.filter(|branch| Some(*branch) > host.branch())?)
    }
}
