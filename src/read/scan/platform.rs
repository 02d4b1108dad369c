//! What the data file of each GPU vendor holds.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::{LibraryName, Pattern};

/// CUDA or ROCm. `data/nvidia.toml` says what each field means.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Platform {
    pub name: String,
    pub machines: Vec<String>,
    pub majors: [u32; 2],
    pub labels: Vec<String>,
    pub framework_libraries: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Library {
    pub stem: Pattern,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub stub: bool,
    /// The stems of the vendor's other libraries that it needs.
    #[serde(default)]
    pub links: Vec<String>,
    #[serde(default)]
    pub(super) prefixes: Vec<String>,
    #[serde(default)]
    pub(super) same_as_toolkit: bool,
    pub(super) number: Option<u32>,
    #[serde(default)]
    pub(super) toolkits: BTreeMap<String, Vec<u32>>,
}

#[apply(choice)]
#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Runtime,
    Driver,
    #[default]
    Library,
}

impl Library {
    /// Whether the prefixes tell every name that it can define.
    pub fn has_known_api(&self) -> bool {
        !self.prefixes.is_empty()
    }

    /// The toolkit majors that ship the library under this name. Empty when the name says nothing.
    pub(super) fn toolkits_of(&self, name: &LibraryName) -> Vec<u32> {
        // auditwheel names its copy after the real file, and CUPTI's is numbered by year.
        match name.major().filter(|major| *major < 2000) {
            Some(major) if self.same_as_toolkit || self.role == Role::Runtime => vec![major],
            Some(major) => self.toolkits.get(&major.to_string()).cloned().unwrap_or_default(),
            None => Vec::new(),
        }
    }
}
