//! The table of packages in `data/packages.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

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
    folders: Vec<String>,
    pub loads_first: bool,
    pub versioned_as_toolkit: bool,
    pub versioned_as_soname: bool,
    pub majors: Vec<Major>,
    pub libraries: Vec<Pattern>,
    pub cuda_only: Vec<Pattern>,
    pub brings: Vec<String>,
    pub extras: BTreeMap<String, Vec<String>>,
    pub later_extras: Vec<LaterExtra>,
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
    /// Where in site-packages its libraries for this toolkit lie. Empty where that is not known.
    pub fn folders(&self, toolkit: u32) -> Vec<String> {
        match self.since {
            Some(since) if toolkit >= since => vec![format!("nvidia/cu{toolkit}/lib")],
            _ => self.folders.clone(),
        }
    }
}

/// By its normalised name, less the toolkit.
pub fn named(base: &str) -> Option<&'static Package> {
    TABLE.package.iter().find(|package| package.names.iter().any(|name| name.matches(base)))
}

/// NVIDIA's wheel that has a library for this toolkit: its name, and its folders in site-packages.
pub fn holding(stem: &str, toolkit: u32) -> Option<(String, Vec<String>)> {
    let holds = |package: &&Package| {
        !package.folders.is_empty() && package.libraries.iter().any(|library| library.matches(stem))
    };
    let package = TABLE.package.iter().find(holds).filter(|_| toolkits().contains(&toolkit))?;
    let base = package.names.first()?.as_str();
    let is_plain = package.since.is_some_and(|since| toolkit >= since);
    Some((if is_plain { base.into() } else { format!("{base}-cu{toolkit}") }, package.folders(toolkit)))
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
