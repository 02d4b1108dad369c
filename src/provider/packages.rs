//! The table of packages in `data/packages.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pep508_rs::pep440_rs::{VersionSpecifier, release_specifier_to_range};
use serde::Deserialize;

use crate::requirements::{Versions, series};
use crate::support::{Pattern, embedded};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Table {
    toolkits: Vec<u32>,

    package: Vec<Package>,
}

/// The data file says what each field means.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct Package {
    names: Vec<Pattern>,
    pub module: Option<String>,
    pub since: Option<u32>,
    first_toolkit: u32,
    folder: Option<String>,
    other_folders: Vec<OtherFolder>,
    pub loads_first: bool,
    pub api: Option<Api>,
    pub versioned_as_toolkit: bool,
    pub versioned_as_soname: bool,
    pub majors: Vec<Major>,
    pub libraries: Vec<Pattern>,
    pub only_in: BTreeMap<String, Releases>,
    pub core: Vec<String>,
    pub cuda_only: Vec<Pattern>,
    pub has_rocm_builds: bool,
    pub brings: Vec<String>,
    pub extras: BTreeMap<String, Vec<String>>,
    pub later_extras: Vec<LaterExtra>,
}

/// How to recognise the symbols of a framework that extensions link, such as libtorch.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Api {
    pub libraries: Vec<Pattern>,
    pub main_library: String,
    namespaces: Vec<String>,
    prefixes: Vec<String>,
    words: Vec<String>,
}

/// The releases below a version, or from a version on.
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

/// Looks a package up by its normalised name, without the toolkit suffix.
pub fn named(base: &str) -> Option<&'static Package> {
    TABLE.package.iter().find(|package| package.names.iter().any(|name| name.matches(base)))
}

/// The requirement that installs one of NVIDIA's libraries for this toolkit, and its folders in
/// site-packages.
pub fn holding(stem: &str, toolkit: u32) -> Option<(String, Vec<String>)> {
    let holds = |package: &&Package| package.folder.is_some() && package.has_stem(stem);
    let has_wheels = |package: &&Package| toolkits().contains(&toolkit) && toolkit >= package.first_toolkit;
    let package = TABLE.package.iter().find(holds).filter(has_wheels)?;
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

/// The first package that has a library of this stem.
pub fn with_library(stem: &str) -> Option<&'static Package> {
    TABLE.package.iter().find(|package| package.has_stem(stem))
}

/// The framework that has a core library of this stem.
pub fn owner_of_core_library(stem: &str) -> Option<&'static Package> {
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

/// The packages that have an `api`.
pub fn frameworks() -> impl Iterator<Item = (&'static Package, &'static Api)> {
    static ALL: LazyLock<Vec<(&Package, &Api)>> = LazyLock::new(|| {
        TABLE.package.iter().filter_map(|package| Some((package, package.api.as_ref()?))).collect()
    });
    ALL.iter().copied()
}

pub fn is_framework_library(stem: &str) -> bool {
    frameworks().any(|(_, api)| api.has_library(stem))
}

impl Api {
    pub fn has_library(&self, stem: &str) -> bool {
        self.libraries.iter().any(|library| library.matches(stem))
    }

    /// Whether a mangled name, or that of a vtable or type, lies in one of the namespaces.
    pub fn has_cxx_symbol(&self, name: &[u8]) -> bool {
        let starts = ["_ZNK", "_ZN", "_ZTVN", "_ZTIN"];
        starts
            .iter()
            .find_map(|start| name.strip_prefix(start.as_bytes()))
            .is_some_and(|rest| self.starts_with_namespace(rest))
    }

    pub fn has_c_symbol(&self, name: &[u8]) -> bool {
        self.prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
    }

    /// Whether the name alone shows that the symbol is the framework's.
    pub fn has_symbol(&self, name: &[u8]) -> bool {
        self.has_cxx_symbol(name) || self.has_c_symbol(name)
    }

    /// Also true for what the framework exports outside its namespaces, such as templates over its types.
    pub fn may_have_symbol(&self, name: &[u8]) -> bool {
        self.words.iter().any(|word| memchr::memmem::find(name, word.as_bytes()).is_some())
            || memchr::memchr_iter(b'N', name)
                .map(|at| &name[at + 1..])
                .any(|nested| self.starts_with_namespace(nested.strip_prefix(b"K").unwrap_or(nested)))
    }

    fn starts_with_namespace(&self, mangled: &[u8]) -> bool {
        let (digits, rest) =
            mangled.split_at(mangled.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let name = str::from_utf8(digits).ok().and_then(|digits| rest.get(..digits.parse().ok()?));
        self.namespaces.iter().any(|namespace| Some(namespace.as_bytes()) == name)
    }
}
