//! The table in `data/system-packages.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::support::{Pattern, embedded};

#[derive(Deserialize)]
struct Table {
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
    static TABLE: LazyLock<Table> =
        LazyLock::new(|| embedded(include_str!("../../data/system-packages.toml")));
    TABLE.package.iter().find(|package| package.libraries.iter().any(|glob| glob.matches(library)))
}
