//! One distribution of a graph, and the overlays that say how it would load alone or after a fix.

use std::collections::BTreeMap;

use super::graph::{DependencyGraph, LazyOverlay};
use crate::engine::provider::Dependencies;
use crate::read::elf::Linkage;
use crate::read::input::Package;
use crate::read::model::{Distribution, DistributionId, File, FileId, Set};

#[derive(Clone, Copy)]
pub struct DistView<'a> {
    graph: &'a DependencyGraph,
    alone: &'a LazyOverlay,
    pub id: DistributionId,
}

impl DependencyGraph {
    /// The caller keeps `alone`, an empty cell, so that an environment's overlays are not all held at once.
    pub fn view<'a>(&'a self, id: DistributionId, alone: &'a LazyOverlay) -> DistView<'a> {
        DistView { graph: self, alone, id }
    }

    /// The distribution that is installed last, as a checked input is.
    pub fn input(&self) -> DistView<'_> {
        self.view(self.set().last(), &self.input_alone)
    }
}

impl<'a> DistView<'a> {
    /// With the neighbours, where there are some.
    pub fn graph(self) -> &'a DependencyGraph {
        self.graph
    }

    /// The graph without the neighbours, which are then known only by description. It cannot be read off
    /// `graph`: a neighbour may load a file that no search path of the input reaches, or hide the input's own
    /// copy of a library.
    pub fn alone(self) -> &'a DependencyGraph {
        match self.graph.loader.config.is_shared {
            true => self.alone.get_or_init(|| self.overlay(&BTreeMap::new()).into()),
            false => self.graph,
        }
    }

    /// As `alone`, where some files have the linkage that a fix would give them.
    pub fn overlay(self, linkages: &BTreeMap<FileId, Linkage>) -> DependencyGraph {
        DependencyGraph::of_one(self.set().overlay(self.id, linkages), self.graph.is_external.clone())
    }

    pub fn set(self) -> &'a Set {
        self.graph.set()
    }

    pub fn package(self) -> &'a Package {
        &self.distribution().package
    }

    pub fn distribution(self) -> &'a Distribution {
        &self.set()[self.id]
    }

    /// All that it declares, installed or not.
    pub fn dependencies(self) -> &'a Dependencies {
        &self.alone().dependencies[self.id]
    }

    pub fn owns(self, file: FileId) -> bool {
        self.set().owner(file) == self.id
    }

    pub fn ids(self) -> Vec<FileId> {
        self.set().files_of(self.id).collect()
    }

    pub fn files(self) -> impl Iterator<Item = (FileId, &'a File)> {
        self.set().files_of(self.id).map(move |id| (id, &self.set()[id]))
    }
}
