//! The table of packages in `data/packages.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pep508_rs::pep440_rs::{VersionSpecifier, release_specifier_to_range};
use serde::Deserialize;

use super::requirement::{Versions, series};
use crate::support::document::embedded;
use crate::support::pattern::Pattern;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Table {
    toolkits: Vec<u32>,
    torch_namespaces: Vec<String>,
    package: Vec<Package>,
}

/// The data file says what each field means.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct Package {
    names: Vec<Pattern>,
    pub module: Option<String>,
    pub since: Option<u32>,
    folder: Option<String>,
    other_folders: Vec<OtherFolder>,
    pub loads_first: bool,
    pub versioned_as_toolkit: bool,
    pub versioned_as_soname: bool,
    pub majors: Vec<Major>,
    pub libraries: Vec<Pattern>,
    pub only_in: BTreeMap<String, Releases>,
    pub core: Vec<String>,
    pub cuda_only: Vec<Pattern>,
    pub brings: Vec<String>,
    pub extras: BTreeMap<String, Vec<String>>,
    pub later_extras: Vec<LaterExtra>,
}

/// Those below a version, or from one on.
#[derive(Deserialize)]
pub struct Releases(pub VersionSpecifier);

impl Releases {
    pub fn range(&self) -> Versions {
        release_specifier_to_range(self.0.clone())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherFolder {
    toolkit: u32,
    versions: Releases,
    folder: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Major {
    pub major: u32,
    pub toolkits: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaterExtra {
    pub from: [u64; 2],
    pub extra: String,
    pub brings: Vec<String>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| embedded(include_str!("../../data/packages.toml")));

impl Package {
    pub fn name(&self) -> &str {
        self.names[0].as_str()
    }

    /// Whether NVIDIA publishes it for this toolkit under the name without one.
    pub fn has_plain_name(&self, toolkit: u32) -> bool {
        self.since.is_some_and(|since| toolkit >= since)
    }

    /// Where in site-packages these releases put their libraries, the newest release's folder first. Empty
    /// where that is not known.
    pub fn folders(&self, toolkit: u32, versions: &Versions) -> Vec<String> {
        let Some(usual) = &self.folder else { return Vec::new() };
        if self.has_plain_name(toolkit) {
            return vec![format!("nvidia/cu{toolkit}/lib")];
        }
        let others = self.other_folders.iter().filter(|other| other.toolkit == toolkit);
        let mut folders = Vec::from_iter(others.map(|other| (other.versions.range(), &other.folder)));
        let rest =
            folders.iter().fold(Versions::full(), |rest, (range, _)| rest.intersection(&range.complement()));
        folders.push((rest, usual));
        folders.retain(|(range, _)| !range.is_disjoint(versions));
        folders.sort_by(|(a, _), (b, _)| b.cmp(a));
        folders.into_iter().map(|(_, folder)| folder.clone()).collect()
    }

    pub fn has_stem(&self, stem: &str) -> bool {
        self.libraries.iter().any(|library| library.matches(stem))
    }
}

/// By its normalised name, less the toolkit.
pub fn named(base: &str) -> Option<&'static Package> {
    TABLE.package.iter().find(|package| package.names.iter().any(|name| name.matches(base)))
}

/// The requirement that installs one of NVIDIA's libraries for this toolkit, and its folders in
/// site-packages.
pub fn holding(stem: &str, toolkit: u32) -> Option<(String, Vec<String>)> {
    let holds = |package: &&Package| package.folder.is_some() && package.has_stem(stem);
    let package = TABLE.package.iter().find(holds).filter(|_| toolkits().contains(&toolkit))?;
    let mut requirement = package.name().to_string();
    if !package.has_plain_name(toolkit) {
        requirement += &format!("-cu{toolkit}");
    }
    if let Some(releases) = package.only_in.get(stem) {
        if releases.range().is_disjoint(&series(&[toolkit])) {
            return None;
        }
        if !series(&[toolkit]).subset_of(&releases.range()) {
            requirement += &releases.0.to_string();
        }
    }
    Some((requirement, package.folders(toolkit, &Versions::full())))
}

/// The framework that has a core library of this stem.
pub fn framework_of(stem: &str) -> Option<&'static Package> {
    TABLE.package.iter().find(|package| package.core.iter().any(|core| core == stem))
}

/// The CUDA majors that have wheels.
pub fn toolkits() -> &'static [u32] {
    &TABLE.toolkits
}

/// `jax-cuda12-plugin` is `jax-plugin` for CUDA 12.
pub fn split_toolkit(name: &str) -> (String, Option<u32>) {
    let toolkit = |word: &str| word.strip_prefix("cu")?.trim_start_matches("da").get(..2)?.parse().ok();
    let (marked, plain): (Vec<_>, Vec<_>) = name.split('-').partition(|word| toolkit(word).is_some());
    (plain.join("-"), marked.into_iter().find_map(toolkit))
}

/// Whether a mangled name, or that of a vtable or type, lies in one of libtorch's namespaces.
pub fn is_torch_symbol(name: &[u8]) -> bool {
    static STARTS: LazyLock<Vec<String>> = LazyLock::new(|| {
        TABLE.torch_namespaces.iter().map(|namespace| format!("{}{namespace}", namespace.len())).collect()
    });
    let nested =
        ["_ZNK", "_ZN", "_ZTVN", "_ZTIN"].iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()));
    nested.is_some_and(|rest| STARTS.iter().any(|start| rest.starts_with(start.as_bytes())))
}

/// Also what libtorch exports outside its namespaces: its C interface, and templates over its types.
pub fn may_be_torch_symbol(name: &[u8]) -> bool {
    let holds = |part: &str| memchr::memmem::find(name, part.as_bytes()).is_some();
    holds("torch")
        || holds("THP")
        || TABLE.torch_namespaces.iter().any(|each| holds(&format!("N{}{each}", each.len())))
}

pub fn is_torch_library(stem: &str) -> bool {
    ["libtorch", "libc10"]
        .iter()
        .any(|start| stem.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('_')))
}
