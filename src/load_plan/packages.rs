//! The files of `data/imports/`: what a package's source does not show. `docs/imports.md` explains the keys.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::support::{Pattern, embedded};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/imports.rs"));

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
struct Package {
    function: BTreeMap<String, Loads>,
    module: BTreeMap<String, Loads>,
    /// Top-level modules whose import loads no other package's libraries.
    self_contained: Vec<String>,
    instead: Vec<Instead>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub(super) struct Loads {
    pub only_with: Option<Pattern>,
    pub imports: Vec<String>,
    pub preloads: Vec<Pattern>,
    pub loads: Vec<Pattern>,
    pub loads_globally: Vec<Pattern>,
    pub returns_path: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Instead {
    of: String,
    project: String,
    without: Vec<String>,
}

static PACKAGES: LazyLock<Vec<Package>> =
    LazyLock::new(|| FILES.iter().map(|(_, text)| embedded(text)).collect());

pub(super) fn module(name: &str) -> Option<&'static Loads> {
    PACKAGES.iter().find_map(|package| package.module.get(name))
}

pub(super) fn function(module: &str, name: &str) -> Option<&'static Loads> {
    let mut functions = PACKAGES.iter().flat_map(|package| &package.function);
    functions.find(|(key, _)| key.rsplit_once('.') == Some((module, name))).map(|(_, loads)| loads)
}

pub fn is_self_contained(module: &str) -> bool {
    PACKAGES.iter().flat_map(|package| &package.self_contained).any(|name| name == module)
}

/// Another build of a project, which needs none of these libraries.
pub fn build_without(project: &str, libraries: &[String]) -> Option<&'static str> {
    let mut all = PACKAGES.iter().flat_map(|package| &package.instead);
    let fits =
        |each: &&Instead| each.of == project && libraries.iter().all(|name| each.without.contains(name));
    all.find(fits).map(|each| each.project.as_str())
}

/// The other builds of a project, which have the same files.
pub fn other_builds(project: &str) -> impl Iterator<Item = &'static str> {
    let all = PACKAGES.iter().flat_map(|package| &package.instead);
    let pairs = all.flat_map(|each| [(&each.of, &each.project), (&each.project, &each.of)]);
    pairs.filter(move |(own, _)| *own == project).map(|(_, other)| other.as_str())
}
