//! The libraries that a package supplies to those that require it: `[[supplier]]`.

use std::collections::BTreeMap;

use pep508_rs::pep440_rs::{VersionSpecifier, release_specifier_to_range};
use serde::Deserialize;

use super::project_glob::ProjectGlob;
use crate::read::requirements::Versions;
use crate::support::{Pattern, many};

/// `docs/package-data.md` says what each key means.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct Supplier {
    #[serde(deserialize_with = "many")]
    pub(super) projects: Vec<ProjectGlob>,
    pub module: Option<String>,
    pub since: Option<u32>,
    pub first_toolkit: u32,
    pub folder: Option<String>,
    other_folders: Vec<OtherFolder>,
    pub loads_first: bool,
    pub api: Option<Api>,
    pub versioned_as_toolkit: bool,
    pub versioned_as_soname: bool,
    pub majors: Vec<Major>,
    #[serde(deserialize_with = "many")]
    pub libraries: Vec<Pattern>,
    pub only_in: BTreeMap<String, VersionBound>,
    #[serde(deserialize_with = "many")]
    pub core: Vec<String>,
    #[serde(deserialize_with = "many")]
    pub cuda_only: Vec<Pattern>,
    pub has_rocm_builds: bool,
    #[serde(deserialize_with = "many")]
    pub brings: Vec<String>,
    pub indexed: bool,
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
pub struct VersionBound(pub VersionSpecifier);

impl VersionBound {
    pub fn range(&self) -> Versions {
        release_specifier_to_range(self.0.clone())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherFolder {
    toolkit: u32,
    versions: VersionBound,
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

impl Supplier {
    pub fn name(&self) -> &str {
        self.projects[0].as_str()
    }

    pub fn is_named(&self, project: &str) -> bool {
        self.projects.iter().any(|glob| glob.matches(project))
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
