//! One distribution in the graph that it has on its own, where its dependencies are known only by
//! description.

use super::graph::DependencyGraph;
use super::transitive::Transitive;
use crate::input::Package;
use crate::model::{Distribution, DistributionId, File, FileId, Set};
use crate::provider::Dependencies;
use crate::support::LibraryName;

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

    /// Whether a dependency such as PyTorch loads a library on import, or the package's Python code seems to.
    pub fn is_loaded_first(self, file: FileId, library: &LibraryName) -> bool {
        self.dependencies().suppliers(library).iter().any(|each| each.loads_first())
            || self.distribution().may_preload(library.stem)
            || self.graph.brings(file, Transitive::Framework)
    }
}
