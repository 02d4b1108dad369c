//! A wheel's dependencies, indexed so that a library's name is held only against those that could fit it.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::answer::{Answer, Provider};
use super::dependency::{Dependency, plain};
use super::packages::frameworks;
use crate::read::input::Metadata;
use crate::read::model::{Distribution, Variant};
use crate::read::package_data::Api;
use crate::read::requirements;
use crate::support::LibraryName;

/// A distribution's dependencies, in the order of their lines.
#[derive(Default, derive_more::Deref)]
pub struct Dependencies {
    #[deref]
    all: Vec<Dependency>,
    /// The indexes of the dependencies that the package data describes.
    listed: Vec<usize>,
    /// For each word, the indexes of the dependencies that have it in their name.
    by_word: HashMap<String, Vec<usize>>,
    /// The indexes of one dependency for each framework that they install.
    frameworks: Vec<usize>,
}

pub fn dependencies(distribution: &Distribution) -> Dependencies {
    let variant = Variant::of(&distribution.package.metadata);
    distribution.requirements().iter().map(|each| Dependency::new(each.clone()).of_wheel(&variant)).collect()
}

/// Of the extras that install a library, the one that installs the least.
pub fn extra_with(metadata: &Metadata, library: &str) -> Option<String> {
    let supplying = |extra: String| {
        let declared = requirements::declared(metadata, &BTreeSet::from([extra.clone()]));
        let all = Dependencies::from_iter(declared.into_iter().map(Dependency::new));
        all.supplier(&LibraryName::parse(library)).is_some().then_some((all.len(), extra))
    };
    Some(requirements::extras(metadata).into_iter().filter_map(supplying).min()?.1)
}

impl FromIterator<Dependency> for Dependencies {
    fn from_iter<I: IntoIterator<Item = Dependency>>(dependencies: I) -> Self {
        let mut indexed = Self { all: Vec::from_iter(dependencies), ..Self::default() };
        for (index, dependency) in indexed.all.iter().enumerate() {
            indexed.listed.extend(dependency.is_listed().then_some(index));
            let names = dependency.plain_names();
            for word in BTreeSet::from_iter(names.iter().flat_map(|name| name.split('-'))) {
                indexed.by_word.entry(word.into()).or_default().push(index);
            }
        }
        indexed.frameworks = frameworks()
            .filter_map(|(_, api)| indexed.all.iter().position(|each| each.provides(api)))
            .collect();
        indexed
    }
}

impl Provider for Dependencies {
    fn has_library(&self, name: &str) -> Answer {
        Answer::yes_if(self.supplier(&LibraryName::parse(name)).is_some())
            .max(Answer::unknown_if(self.listed.len() < self.all.len()))
    }

    fn has_symbol(&self, name: &[u8]) -> Answer {
        self.frameworks.iter().map(|&index| self.all[index].has_symbol(name)).max().unwrap_or(Answer::No)
    }
}

impl Dependencies {
    pub fn suppliers(&self, library: &LibraryName) -> Vec<&Dependency> {
        let indexes = BTreeSet::from_iter(self.listed.iter().chain(self.indexes_named_like(library.stem)));
        indexes.into_iter().map(|&index| &self.all[index]).filter(|each| each.supplies(library)).collect()
    }

    /// The dependencies that install a framework's libraries.
    pub fn providers_of(&self, api: &Api) -> Vec<&Dependency> {
        self.suppliers(&LibraryName::parse(api.libraries[0].as_str()))
    }

    pub fn supplier(&self, library: &LibraryName) -> Option<&str> {
        self.suppliers(library).first().map(|dependency| dependency.name())
    }

    /// Includes all that a stem or a folder is named after, in whole or in part.
    pub fn named_like(&self, name: &str) -> impl Iterator<Item = &Dependency> {
        self.indexes_named_like(name).iter().map(|&index| &self.all[index])
    }

    fn indexes_named_like(&self, name: &str) -> &[usize] {
        let indexes = |word: &str| self.by_word.get(word).map_or(&[][..], Vec::as_slice);
        plain(name).split('-').map(indexes).min_by_key(|indexes| indexes.len()).unwrap_or_default()
    }
}
