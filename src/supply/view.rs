//! The distribution that is being judged, within its set.

use super::declared::Dependencies;
use super::graph::DependencyGraph;
use crate::input::Package;
use crate::model::{Distribution, DistributionId, File, FileId};

#[derive(Clone, Copy)]
pub struct DistView<'a> {
    pub graph: &'a DependencyGraph,
    pub id: DistributionId,
}

impl<'a> DistView<'a> {
    pub fn package(self) -> &'a Package {
        &self.graph.set()[self.id].package
    }

    pub fn distribution(self) -> &'a Distribution {
        &self.graph.set()[self.id]
    }

    pub fn dependencies(self) -> &'a Dependencies {
        &self.graph.dependencies[self.id]
    }

    pub fn ids(self) -> Vec<FileId> {
        self.graph.set().files_of(self.id).collect()
    }

    pub fn files(self) -> impl Iterator<Item = (FileId, &'a File)> {
        let set = self.graph.set();
        set.files_of(self.id).map(move |id| (id, &set[id]))
    }
}
