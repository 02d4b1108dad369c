//! Distributions that are installed together. A single wheel is a set of one.

use std::collections::BTreeMap;
use std::ops::{Index, Range};
use std::rc::Rc;
use std::sync::Arc;

use index_vec::define_index_type;

use super::distribution::Distribution;
use super::id_map::IdMap;
use crate::read::elf::Linkage;
use crate::read::input::Package;
use crate::read::scan::File;

define_index_type! { pub struct DistributionId = u32; }
define_index_type! { pub struct FileId = u32; }

pub type PerFile<T> = IdMap<FileId, T>;
pub type PerDistribution<T> = IdMap<DistributionId, T>;

/// A file keeps its id in each overlay that is made from a set.
#[derive(Default)]
pub struct Set {
    /// In the order of installation, each with the ids of its files.
    distributions: PerDistribution<(Rc<Distribution>, Range<usize>)>,
    files: PerFile<(Arc<File>, DistributionId)>,
}

impl Set {
    pub fn of(distribution: Distribution) -> Self {
        let mut set = Self::default();
        set.add(distribution.into());
        set
    }

    pub fn add(&mut self, distribution: Rc<Distribution>) {
        let first = self.files.ids_end();
        let id = self.distributions.push((distribution.clone(), first..first + distribution.files.len()));
        for file in &distribution.files {
            self.files.push((file.clone(), id));
        }
    }

    /// One distribution, in which some files have the linkage that a fix would give them.
    pub fn overlay(&self, id: DistributionId, linkages: &BTreeMap<FileId, Linkage>) -> Self {
        let files = self.files_of(id).map(|file| self.files[file].clone()).collect();
        let mut files = IdMap::new(self.distributions[id].1.start, files);
        for (&file, linkage) in linkages {
            Arc::make_mut(&mut files[file].0).elf.set_linkage(linkage);
        }
        Self { distributions: IdMap::new(id.index(), vec![self.distributions[id].clone()]), files }
    }

    pub fn distributions(&self) -> impl Iterator<Item = (DistributionId, &Distribution)> {
        self.distributions.entries().map(|(id, (distribution, _))| (id, &**distribution))
    }

    /// The distribution that is installed last. The set must have one.
    pub fn last(&self) -> DistributionId {
        DistributionId::new(self.distributions.ids_end() - 1)
    }

    pub fn files(&self) -> impl DoubleEndedIterator<Item = (FileId, &File)> {
        self.files.entries().map(|(id, (file, _))| (id, &**file))
    }

    pub fn files_of(&self, id: DistributionId) -> impl Iterator<Item = FileId> + use<> {
        self.distributions[id].1.clone().map(FileId::new)
    }

    /// The file that lies at a path once all distributions are installed.
    pub fn installed_at(&self, path: &str) -> Option<FileId> {
        self.files().rfind(|(_, file)| file.installed == path).map(|(id, _)| id)
    }

    pub fn owner(&self, file: FileId) -> DistributionId {
        self.files[file].1
    }

    pub fn package_of(&self, file: FileId) -> &Package {
        &self[self.owner(file)].package
    }

    pub fn per_file<'a, T>(&'a self, mut make: impl FnMut(FileId, &'a File) -> T) -> PerFile<T> {
        self.files.map(|id, (file, _)| make(id, file))
    }

    pub fn per_distribution<'a, T>(
        &'a self,
        mut make: impl FnMut(DistributionId, &'a Rc<Distribution>) -> T,
    ) -> PerDistribution<T> {
        self.distributions.map(|id, (distribution, _)| make(id, distribution))
    }
}

impl Index<DistributionId> for Set {
    type Output = Distribution;

    fn index(&self, id: DistributionId) -> &Distribution {
        &self.distributions[id].0
    }
}

impl Index<FileId> for Set {
    type Output = File;

    fn index(&self, id: FileId) -> &File {
        &self.files[id].0
    }
}
