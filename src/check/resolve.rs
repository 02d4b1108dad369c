//! From an input to its dependency graph.

use crate::config::Config;
use crate::model::{Distribution, Set};
use crate::neighbours::{InstalledDist, Neighbours, ResolvedEnv};
use crate::resolve::{DependencyGraph, DistView};
use crate::support::Unchecked;

pub fn resolve_alone(set: Set, config: &Config) -> DependencyGraph {
    DependencyGraph::alone(set, config.external())
}

/// An input on its own and, under `--with`, installed after its neighbours. A file has one id in both.
pub struct Resolved {
    alone: DependencyGraph,
    environment: Option<ResolvedEnv>,
}

impl Resolved {
    pub fn new(
        input: Distribution,
        neighbours: Option<&Neighbours>,
        config: &Config,
        unchecked: &mut Unchecked,
    ) -> Self {
        let Some(neighbours) = neighbours else {
            return Self { alone: resolve_alone(Set::of(input), config), environment: None };
        };
        let set = neighbours.around(&input.into(), unchecked);
        let alone = resolve_alone(set.only(set.last()), config);
        let environment = ResolvedEnv::around_last(set, config.external());
        Self { alone, environment: Some(environment) }
    }

    pub fn view(&self) -> DistView<'_> {
        DistView::of(&self.alone)
    }

    pub fn installed(&self) -> Option<InstalledDist<'_>> {
        self.environment.as_ref()?.checked_dist()
    }
}
