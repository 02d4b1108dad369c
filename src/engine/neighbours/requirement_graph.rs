//! Which distributions of a set each one requires, and which of its dependencies the set lacks.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;
use rayon::prelude::*;

use crate::engine::provider::{Dependencies, Dependency, frameworks};
use crate::read::model::{DistributionId, PerDistribution, Set};
use crate::read::package_data::Api;
use crate::read::requirements::{self, Requirement};
use crate::support::{LibraryName, grouped};

/// A distribution with the extras that it is asked for.
struct RequirementNode {
    distribution: DistributionId,
    /// The indexes of the nodes that it requires.
    present: Vec<usize>,
    absent: Vec<Dependency>,
}

pub struct RequirementGraph {
    pub by_project: HashMap<String, DistributionId>,
    nodes: Vec<RequirementNode>,
    /// The node without extras. A distribution without ELF files has one only as another's dependency.
    starts: PerDistribution<Option<usize>>,
    /// Computed on first use, since all of them together grow with the square of a chain's length.
    closures: PerDistribution<OnceCell<PerDistribution<bool>>>,
    /// Each distribution as the package data describes any version of it.
    descriptions: PerDistribution<Option<Dependency>>,
    /// The installed frameworks that load their own and their dependencies' libraries on import.
    pub frameworks: Vec<(&'static Api, DistributionId)>,
}

impl RequirementGraph {
    pub fn new(set: &Set) -> Rc<Self> {
        let projects = set.per_distribution(|_, each| each.package.metadata.project());
        // conda may have a package of the same name, which comes later and declares nothing.
        let by_project: HashMap<_, _> =
            projects.entries().rev().filter_map(|(id, project)| Some((project.clone()?, id))).collect();
        let loading = frameworks().filter(|(package, _)| package.loads_first);
        let frameworks = Vec::from_iter(
            loading.filter_map(|(package, api)| Some((api, *by_project.get(package.name())?))),
        );
        let (mut keys, mut indexes) = (Vec::new(), HashMap::new());
        let mut index_of = |keys: &mut Vec<_>, key: (DistributionId, BTreeSet<String>)| {
            *indexes.entry(key).or_insert_with_key(|key| {
                keys.push(key.clone());
                keys.len() - 1
            })
        };
        let starts = set.per_distribution(|id, each| {
            (!each.files.is_empty()).then(|| index_of(&mut keys, (id, BTreeSet::new())))
        });
        let mut nodes = Vec::new();
        while let Some((distribution, extras)) = keys.get(nodes.len()).cloned() {
            let mut node = RequirementNode { distribution, present: Vec::new(), absent: Vec::new() };
            let declared = match extras.is_empty() {
                true => set[distribution].requirements().to_vec(),
                false => requirements::declared(&set[distribution].package.metadata, &extras),
            };
            for requirement in declared {
                if let Some(&id) = by_project.get(requirement.name.as_str()) {
                    node.present.push(index_of(&mut keys, (id, requirement.extras)));
                    continue;
                }
                // An absent package that requires a framework would use the installed one.
                let dependency = Dependency::new(requirement);
                match frameworks.iter().find(|(api, _)| dependency.provides(api)) {
                    Some(&(_, id)) => node.present.push(index_of(&mut keys, (id, BTreeSet::new()))),
                    None => node.absent.push(dependency),
                }
            }
            nodes.push(node);
        }
        let descriptions =
            projects.map(|_, project| Requirement::parse(project.as_ref()?).map(Dependency::new));
        Rc::new(Self {
            by_project,
            nodes,
            closures: starts.map(|_, _| OnceCell::new()),
            starts,
            descriptions,
            frameworks,
        })
    }

    /// The distribution's own node, and each node that it requires directly or in turn.
    fn walk(&self, id: DistributionId) -> impl Iterator<Item = &RequirementNode> {
        let (mut pending, mut seen) = (Vec::from_iter(self.starts[id]), vec![false; self.nodes.len()]);
        pending.iter().for_each(|&start| seen[start] = true);
        std::iter::from_fn(move || {
            let node = &self.nodes[pending.pop()?];
            pending.extend(node.present.iter().filter(|&&next| !std::mem::replace(&mut seen[next], true)));
            Some(node)
        })
    }

    /// By project, each distribution's requirement on it, with the extras that others ask for.
    pub fn by_required(&self, set: &Set) -> BTreeMap<String, Vec<(DistributionId, Requirement)>> {
        let all = Vec::from_iter(set.distributions());
        let mut lists =
            all.par_iter().map(|(id, each)| (*id, each.requirements().to_vec())).collect::<Vec<_>>();
        let (mut seen, mut pairs) = (HashSet::new(), Vec::new());
        while let Some((requirer, requirements)) = lists.pop() {
            for requirement in requirements {
                if let Some(&id) = self.by_project.get(&requirement.name)
                    && !requirement.extras.is_empty()
                    && seen.insert((id, requirement.extras.clone()))
                {
                    lists.push((id, requirements::declared(&set[id].package.metadata, &requirement.extras)));
                }
                pairs.push((requirement.name.clone(), (requirer, requirement)));
            }
        }
        pairs.sort_by_key(|(_, (requirer, _))| *requirer);
        grouped(pairs)
    }

    /// The dependencies, direct or not, that the set lacks.
    pub fn absent(&self, id: DistributionId) -> Dependencies {
        self.walk(id)
            .flat_map(|node| &node.absent)
            .unique_by(|each| each.requirement.text())
            .cloned()
            .collect()
    }

    /// The other distributions that one requires, directly or in turn.
    pub fn present(&self, id: DistributionId) -> BTreeSet<DistributionId> {
        self.walk(id).map(|node| node.distribution).filter(|other| *other != id).collect()
    }

    pub fn direct(&self, id: DistributionId) -> impl Iterator<Item = DistributionId> {
        let required = self.starts[id].into_iter().flat_map(|start| &self.nodes[start].present);
        required.map(|&node| self.nodes[node].distribution).filter(move |other| *other != id)
    }

    pub fn depends_on(&self, dependent: DistributionId, dependency: DistributionId) -> bool {
        let closure = || {
            let mut is_reached = self.starts.map(|_, _| false);
            self.walk(dependent)
                .for_each(|node| is_reached[node.distribution] = node.distribution != dependent);
            is_reached
        };
        let is_new = self.closures[dependent].get().is_none();
        (is_new && self.direct(dependent).any(|each| each == dependency))
            || self.closures[dependent].get_or_init(closure)[dependency]
    }

    /// Whether the package data says that some version of a distribution has a library of this stem.
    pub fn is_known_for(&self, id: DistributionId, stem: &str) -> bool {
        self.descriptions[id].as_ref().is_some_and(|own| own.supplies(&LibraryName::parse(stem)))
    }
}
