//! One distribution in the graph that it has on its own, where its dependencies are known only by
//! description.

use super::graph::DependencyGraph;
use crate::input::Package;
use crate::model::{Distribution, DistributionId, File, FileId, Set};
use crate::provider::Dependencies;

#[derive(Clone, Copy)]
pub struct DistView<'a> {
    pub graph: &'a DependencyGraph,
    pub id: DistributionId,
}

impl<'a> DistView<'a> {
    /// `graph` holds one distribution.
    pub fn of(graph: &'a DependencyGraph) -> Self {
        Self { graph, id: graph.set().last() }
    }

    pub fn set(self) -> &'a Set {
        self.graph.set()
    }
    pub fn package(self) -> &'a Package {
        &self.set()[self.id].package
    }

    pub fn distribution(self) -> &'a Distribution {
        &self.set()[self.id]
    }

    pub fn dependencies(self) -> &'a Dependencies {
        &self.graph.dependencies[self.id]
    }

    pub fn ids(self) -> Vec<FileId> {
        self.graph.set().files_of(self.id).collect()
    }

    pub fn files(self) -> impl Iterator<Item = (FileId, &'a File)> {
        self.set().files()
    }
}
