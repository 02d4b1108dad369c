//! A package with the facts of its members.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::lookups::NameLookups;
use super::member::{Content, Depth, Reading};
use crate::read::input::{FileType, MismatchKind, Package, RecordMismatch};
use crate::read::package_data::{self, CudaRelease, Described};
use crate::read::python::imported_modules;
use crate::read::requirements::{self, Requirement};
use crate::read::scan::File;
use crate::support::{ReadResult, Unchecked, grouped, may_be_library};

pub struct Distribution {
    pub package: Package,
    /// In the order of their paths.
    pub files: Vec<Arc<File>>,
    /// The oldest glibc that the tags promise. It is kept here because each symbol lookup asks for it.
    pub glibc: Option<(u32, u32)>,
    /// By installed path, the type of each entry that is named as a library and is not ELF.
    pub non_elf: HashMap<String, FileType>,
    /// The installed paths of entries that could not be read.
    pub unreadable: Vec<String>,
    /// For each Python file that names a loader: its path, and the stems that it hands to ctypes unversioned.
    pub bare_names: Vec<(String, BTreeSet<String>)>,
    /// Read on first use, since few checks need it.
    imported_modules: OnceLock<BTreeSet<String>>,
    requirements: OnceLock<Vec<Requirement>>,
    lookups: OnceLock<NameLookups>,
    /// By `File::build_key`, the indexes of the files.
    pub(super) builds: OnceLock<BTreeMap<String, Vec<usize>>>,
}

impl Distribution {
    pub fn empty(package: Package) -> Self {
        Self {
            glibc: package.metadata.glibc(),
            package,
            requirements: OnceLock::new(),
            lookups: OnceLock::new(),
            builds: OnceLock::new(),
            files: Vec::new(),
            non_elf: HashMap::new(),
            unreadable: Vec::new(),
            bare_names: Vec::new(),
            imported_modules: OnceLock::new(),
        }
    }

    /// `contents` come in any order, each with the index of its entry.
    pub(super) fn of(
        package: Package,
        mut contents: Vec<(usize, ReadResult<Content>)>,
        reading: &Reading,
        unchecked: &mut Unchecked,
    ) -> Self {
        contents.sort_by_key(|(index, _)| (&package.entries[*index].path, *index));
        let (mut files, mut bare_names) = (Vec::new(), Vec::new());
        let (mut non_elf, mut unreadable) = (HashMap::new(), Vec::new());
        for (index, content) in contents {
            let entry = &package.entries[index];
            match content {
                Ok(Content::Elf(file)) => files.push(*file),
                Ok(Content::BareNames(names)) => bare_names.push((entry.path.clone(), names)),
                Ok(Content::NonElf(what)) => {
                    non_elf.insert(entry.installed.clone(), what);
                }
                Err(error) => {
                    unchecked.refuse(&package.name, Some(&entry.path), error);
                    unreadable.push(entry.installed.clone());
                }
            }
        }
        if reading.depth == Depth::Whole {
            checksum_same_soname_files(&mut files, &package);
        }
        let files = files.into_iter().map(Arc::new).collect();
        Self { files, non_elf, unreadable, bare_names, ..Self::empty(package) }
    }

    pub fn absorb(&mut self, other: Self) {
        self.package.entries.extend(other.package.entries);
        self.files.extend(other.files);
        self.non_elf.extend(other.non_elf);
        self.unreadable.extend(other.unreadable);
    }

    /// The `Requires-Dist` lines that apply when no extra is asked for.
    pub fn requirements(&self) -> &[Requirement] {
        self.requirements.get_or_init(|| requirements::declared(&self.package.metadata, &Default::default()))
    }

    pub fn lookups(&self) -> &NameLookups {
        let loaders = || self.bare_names.iter().map(|(path, _)| path.as_str()).collect();
        self.lookups.get_or_init(|| NameLookups::of(&self.package, &self.files, loaders()))
    }

    pub fn described(&self) -> Option<Described> {
        package_data::describe(&self.package.metadata)
    }

    /// The CUDA releases that it was built for. `None` where its data does not say how to tell.
    pub fn cuda_releases(&self) -> Option<BTreeSet<CudaRelease>> {
        Some(self.described()?.entry.cuda.as_ref()?.read(&self.package))
    }

    /// Whether some Python member imports a top-level module.
    pub fn imports(&self, module: &str) -> bool {
        let read = || {
            let members = self.package.entries.par_iter().filter(|entry| entry.path.ends_with(".py"));
            members.filter_map(|entry| imported_modules(&*entry.open().ok()?).ok()).flatten().collect()
        };
        self.imported_modules.get_or_init(read).contains(module)
    }

    /// The libraries that are shorter than their record says, and no longer whole ELF files.
    pub fn cut_short(&self) -> impl Iterator<Item = &RecordMismatch> {
        let is_broken = |path: &String| self.unreadable.contains(path) || self.non_elf.contains_key(path);
        self.package
            .mismatches
            .iter()
            .filter(move |each| each.kind == MismatchKind::Shorter && is_broken(&each.installed))
    }

    /// The recorded libraries that are gone or cut short.
    pub fn lost_libraries(&self) -> impl Iterator<Item = &RecordMismatch> {
        let gone = self
            .package
            .mismatches
            .iter()
            .filter(|each| each.kind == MismatchKind::Deleted && may_be_library(&each.path));
        gone.chain(self.cut_short())
    }

    /// The checksum of one of its files, computed now if it lies on disk.
    pub fn checksum_of(&self, file: &File) -> Option<u32> {
        let entry = || self.package.entries.iter().find(|entry| entry.installed == file.installed);
        file.checksum.or_else(|| entry()?.compute_checksum().ok())
    }
}

fn checksum_same_soname_files(files: &mut [File], package: &Package) {
    let unsummed = files.iter_mut().filter(|file| file.checksum.is_none());
    let alike = grouped(unsummed.filter_map(|file| Some(((file.elf.soname.clone()?, file.size), file))));
    let lookalikes = alike.into_values().filter(|group| group.len() > 1).flatten();
    let mut by_path: HashMap<_, _> = lookalikes.map(|file| (file.path.clone(), file)).collect();
    for entry in &package.entries {
        if let Some(file) = by_path.get_mut(&entry.path) {
            file.checksum = entry.compute_checksum().ok();
        }
    }
}
