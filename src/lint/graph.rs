//! From an input to its dependency graph.

use crate::engine::neighbours::{InstalledDist, Neighbours, ResolvedEnv};
use crate::engine::resolve::{DependencyGraph, DistView};
use crate::lint::config::Config;
use crate::read::model::{Distribution, Set};
use crate::support::Unchecked;

pub fn resolve(input: Distribution, config: &Config) -> DependencyGraph {
    DependencyGraph::of_one(Set::of(input), config.external())
}

pub enum Resolved {
    Alone(Box<DependencyGraph>),
    /// Installed after the neighbours of `--with`.
    Installed(Box<ResolvedEnv>),
}

impl Resolved {
    pub fn new(
        input: Distribution,
        neighbours: Option<&Neighbours>,
        config: &Config,
        unchecked: &mut Unchecked,
    ) -> Self {
        let Some(neighbours) = neighbours else { return Self::Alone(resolve(input, config).into()) };
        let set = neighbours.around(&input.into(), unchecked);
        Self::Installed(ResolvedEnv::around_last(set, config.external()).into())
    }

    pub fn input(&self) -> (DistView<'_>, Option<InstalledDist<'_>>) {
        match self {
            Self::Alone(graph) => (graph.input(), None),
            Self::Installed(all) => (all.graph.input(), all.checked.map(|id| InstalledDist { all, id })),
        }
    }
}
