//! The system's packages that have a library, by `data/system-packages.toml` and by dpkg's records.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde::Deserialize;

use super::fault::Fault;
use super::remedies::Remedy;
use crate::read::input::Files;
use crate::support::{Pattern, embedded, file_name};

#[derive(Deserialize)]
struct SystemPackageList {
    package: Vec<SystemPackage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SystemPackage {
    libraries: Vec<Pattern>,
    pub debian: String,
    pub redhat: Option<String>,
    #[serde(default)]
    pub varies: bool,
}

pub fn providing(library: &str) -> Option<&'static SystemPackage> {
    static TABLE: LazyLock<SystemPackageList> =
        LazyLock::new(|| embedded(include_str!("../../../data/system-packages.toml")));
    // `find_library` asks for a library by its stem, and takes any version.
    let matches = |glob: &Pattern| {
        glob.matches(library)
            || (library.ends_with(".so") && glob.as_str().starts_with(&format!("{library}.")))
    };
    TABLE.package.iter().find(|package| package.libraries.iter().any(matches))
}

/// Installing a package changes nothing where dpkg takes it to be there, so such a one is reinstalled.
pub fn reinstall_deleted(files: &Files, faults: Vec<&mut Fault>) {
    if faults.is_empty() {
        return;
    }
    let deleted = deleted(files, &faults.iter().flat_map(|fault| &fault.names).map(String::as_str).collect());
    for Fault { names, remedies, .. } in faults {
        for (library, package) in deleted.iter().filter(|(library, _)| names.contains(library)) {
            remedies.retain(|remedy| !matches!(remedy, Remedy::SystemLibrary(name) if name == library));
            remedies.push(Remedy::SystemReinstall(package.clone()));
        }
    }
}

/// Those of the libraries that an installed Debian package records and that are gone, each with the package.
fn deleted(files: &Files, libraries: &HashSet<&str>) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for list in files.children("/var/lib/dpkg/info".as_ref()) {
        let Some(package) = list.file_name().and_then(|name| name.to_str()?.strip_suffix(".list")) else {
            continue;
        };
        let paths = files.read_text(&list).unwrap_or_default();
        let wanted = paths.lines().filter(|path| libraries.contains(file_name(path)));
        found.extend(
            wanted
                .filter(|path| !files.exists(path.as_ref()))
                .map(|path| (file_name(path).into(), package.into())),
        );
    }
    found
}
