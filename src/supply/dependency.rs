//! A wheel's declared dependencies, and the libraries that each supplies.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder, Requirement, VerbatimUrl, VersionOrUrl};
use serde::Deserialize;

use crate::input::wheel::Wheel;
use crate::scan::cuda::libraries::toolkits_of;
use crate::support::document::embedded;
use crate::support::library_name::LibraryName;
use crate::support::pattern::Pattern;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Packages {
    packages: Vec<Package>,
    torch_namespaces: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Package {
    name: Pattern,
    since: Option<u32>,
    #[serde(default)]
    versioned_as_toolkit: bool,
    #[serde(default)]
    libraries: Vec<Pattern>,
    #[serde(default)]
    brings: Vec<String>,
    #[serde(default)]
    extras: BTreeMap<String, String>,
}

static PACKAGES: LazyLock<Packages> = LazyLock::new(|| embedded(include_str!("../../data/packages.toml")));

/// Whether a mangled name, or that of a vtable or type, lies in one of libtorch's namespaces.
pub fn is_torch_symbol(name: &[u8]) -> bool {
    let nested =
        ["_ZNK", "_ZN", "_ZTVN", "_ZTIN"].iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()));
    let Some(rest) = nested else { return false };
    let is_in = |namespace: &String| rest.starts_with(format!("{}{namespace}", namespace.len()).as_bytes());
    PACKAGES.torch_namespaces.iter().any(is_in)
}

/// A `Requires-Dist` entry that applies on the wheel's platform.
pub struct Dependency {
    pub name: String,
    /// The name less its toolkit suffix.
    base: String,
    extras: Vec<String>,
    toolkits: std::ops::RangeInclusive<u32>,
}

pub fn dependencies(wheel: &Wheel) -> Vec<Dependency> {
    let environments = LazyLock::new(|| environments(wheel));
    // The parser recurses on brackets, and no real marker has this many.
    let plausible = wheel.requirements.iter().filter(|text| text.matches('(').count() < 64);
    let requirements = plausible.filter_map(|text| text.parse::<Requirement<VerbatimUrl>>().ok());
    let applies = |requirement: &Requirement| {
        requirement.marker.is_true()
            || environments.iter().any(|environment| requirement.evaluate_markers(environment, &[]))
    };
    requirements.filter(applies).map(Dependency::new).collect()
}

pub fn supplier_among<'a>(dependencies: &'a [Dependency], library: &LibraryName) -> Option<&'a str> {
    dependencies.iter().find(|dependency| dependency.supplies(library)).map(|dependency| &*dependency.name)
}

/// One for each machine and Python that the tags allow.
fn environments(wheel: &Wheel) -> Vec<MarkerEnvironment> {
    let exact = wheel.tags.iter().filter(|tag| tag.abi.starts_with("cp3"));
    let mut minors: Vec<u32> = exact.filter_map(|tag| tag.python.strip_prefix("cp3")?.parse().ok()).collect();
    if minors.is_empty() {
        minors.extend(8..=15);
    }
    let machines =
        Some(wheel.machines()).filter(|named| !named.is_empty()).unwrap_or(vec!["x86_64", "aarch64"]);
    let environment = |machine, minor: &u32| {
        let (short, full) = (format!("3.{minor}"), format!("3.{minor}.0"));
        MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full,
            os_name: "posix",
            platform_machine: machine,
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full,
            python_version: &short,
            sys_platform: "linux",
        })
    };
    machines
        .iter()
        .flat_map(|machine| minors.iter().filter_map(|minor| environment(machine, minor).ok()))
        .collect()
}

fn package(name: &str) -> Option<&'static Package> {
    PACKAGES.packages.iter().find(|package| package.name.matches(name))
}

impl Dependency {
    fn new(requirement: Requirement) -> Self {
        let name = requirement.name.to_string();
        let suffixed = name.rsplit_once("-cu").and_then(|(base, suffix)| {
            Some((base, suffix.trim_start_matches("da").get(..2)?.parse::<u32>().ok()?))
        });
        let base = suffixed.map_or(&*name, |(base, _)| base).to_string();
        let pinned = match &requirement.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(specifiers)) => specifiers
                .iter()
                .find(|specifier| {
                    ["==", "~="].iter().any(|operator| specifier.to_string().starts_with(operator))
                })
                .and_then(|specifier| u32::try_from(*specifier.version().release().first()?).ok()),
            _ => None,
        };
        let listed = package(&base);
        let pinned = pinned.filter(|_| listed.is_some_and(|package| package.versioned_as_toolkit));
        let toolkits = match suffixed.map(|(_, major)| major).or(pinned) {
            Some(major) => major..=major,
            None => listed.and_then(|package| package.since).unwrap_or(0)..=u32::MAX,
        };
        Self { name, base, extras: requirement.extras.iter().map(ToString::to_string).collect(), toolkits }
    }

    pub fn supplies(&self, library: &LibraryName) -> bool {
        let toolkits = toolkits_of(library);
        let fits = toolkits.is_empty() || toolkits.iter().any(|major| self.toolkits.contains(major));
        let asked = |extra: &String| self.extras.iter().any(|name| name == extra || name == "all");
        let extras = package(&self.base)
            .into_iter()
            .flat_map(|package| &package.extras)
            .filter(|(extra, _)| asked(extra));
        let mut installed = extras.map(|(_, name)| name).chain([&self.base]);
        fits && !library.hashed
            && (self.is_called(library.stem) || installed.any(|name| brings(name, library.stem)))
    }

    /// Whether `data/packages.toml` says what it supplies.
    pub fn is_listed(&self) -> bool {
        package(&self.base).is_some()
    }

    /// Whether a library stem or a folder is named after this package.
    pub fn is_called(&self, name: &str) -> bool {
        let plain = |name: &str| {
            let name = name.to_ascii_lowercase().replace(['_', '.'], "-");
            name.trim_start_matches("nvidia-").trim_start_matches("lib").trim_end_matches("-libs").to_string()
        };
        plain(name) == plain(&self.base) || plain(name) == plain(&self.name)
    }
}

fn brings(name: &str, stem: &str) -> bool {
    package(name).is_some_and(|package| {
        package.libraries.iter().any(|library| library.matches(stem))
            || package.brings.iter().any(|next| brings(next, stem))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::wheel::Tag;

    fn supplies(requirement: &str, library: &str) -> bool {
        let tags = vec![Tag { python: "cp312".into(), abi: "cp312".into(), platform: "linux_x86_64".into() }];
        let wheel = Wheel { requirements: vec![requirement.into()], tags, ..Wheel::default() };
        dependencies(&wheel).iter().any(|dependency| dependency.supplies(&LibraryName::parse(library)))
    }

    #[test]
    fn a_dependency_supplies_its_own_toolkit_on_its_own_platform() {
        for (requirement, supplied, other) in [
            ("torch (==2.8.0)", "libcudart.so.12", "libcudart-2ddabd41.so.12"),
            ("nvidia-cuda-runtime-cu12", "libcudart.so.12", "libcudart.so.13"),
            ("nvidia_cuda_runtime", "libcudart.so.13", "libcudart.so.12"),
            ("nvidia-cusolver-cu12", "libcublas.so.12", "libcudart.so.12"),
            ("cuda-toolkit[cufft]==13.0.2; platform_system == 'Linux'", "libcufft.so.12", "libcufft.so.11"),
            ("cuda-toolkit[cufft]", "libcufft.so.11", "libcublas.so.12"),
            ("librmm-cu12==25.*", "librmm.so", "libcudf.so"),
        ] {
            assert!(supplies(requirement, supplied) && !supplies(requirement, other), "{requirement}");
        }
        for marker in [
            "sys_platform == 'win32'",
            "platform_machine == 'aarch64'",
            "extra == 'gpu'",
            "python_version < '3.12'",
        ] {
            assert!(!supplies(&format!("torch; {marker}"), "libc10.so"), "{marker}");
        }
    }
}
