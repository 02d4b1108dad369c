//! Which distributions of a set each one depends on, and which of its dependencies the set lacks.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use index_vec::IndexVec;

use crate::model::{DistributionId, Set};
use crate::supply::{Dependency, requirement};

type Extras = BTreeSet<String>;

pub struct RequirementGraph {
    /// Directly or in turn. Filled only for distributions that have files.
    pub present: IndexVec<DistributionId, BTreeSet<DistributionId>>,
    pub torch: Option<DistributionId>,
}

/// Also gives each one's dependencies, direct or not, that the set lacks.
pub fn resolve(set: &Set) -> (RequirementGraph, IndexVec<DistributionId, Vec<Dependency>>) {
    let mut by_project = HashMap::new();
    // conda may have a package of the same name, which comes later and declares nothing.
    for (id, distribution) in set.distributions() {
        if let Some(project) = distribution.package.wheel.project() {
            by_project.entry(project).or_insert(id);
        }
    }
    let torch = by_project.get("torch").copied();
    let mut declared = HashMap::<(DistributionId, Extras), Rc<[Dependency]>>::new();
    let (mut present, mut absent) = (IndexVec::new(), IndexVec::new());
    for (start, distribution) in set.distributions() {
        let (mut reached, mut lacking) = (BTreeSet::new(), Vec::new());
        let mut pending = Vec::from_iter((!distribution.files.is_empty()).then(|| (start, Extras::new())));
        let mut seen: HashSet<_> = pending.iter().cloned().collect();
        while let Some(key) = pending.pop() {
            let own = declared.entry(key).or_insert_with_key(|(id, extras)| {
                requirement::declared(&set[*id].package.wheel, extras)
                    .into_iter()
                    .map(Dependency::new)
                    .collect()
            });
            for dependency in own.iter() {
                let named =
                    by_project.get(dependency.name()).map(|&id| (id, dependency.requirement.extras.clone()));
                // The torch that is here is the one that it would use.
                let its_torch = || torch.filter(|_| dependency.brings_torch()).map(|id| (id, Extras::new()));
                let Some(next) = named.or_else(its_torch) else {
                    lacking.push(dependency.clone());
                    continue;
                };
                if next.0 != start {
                    reached.insert(next.0);
                }
                if seen.insert(next.clone()) {
                    pending.push(next);
                }
            }
        }
        present.push(reached);
        absent.push(lacking);
    }
    (RequirementGraph { present, torch }, absent)
}

impl RequirementGraph {
    pub fn depends_on(&self, dependent: DistributionId, dependency: DistributionId) -> bool {
        self.present[dependent].contains(&dependency)
    }

    /// Whether importing torch loads it.
    pub fn comes_with_torch(&self, id: DistributionId) -> bool {
        self.torch.is_some_and(|torch| torch == id || self.depends_on(torch, id))
    }
}
