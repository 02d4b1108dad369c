//! What the probe saw. These are facts; the `probe-*` rules make the verdict.

use serde::Serialize;

use super::recipe::{AllocationPath, Order};

#[derive(Serialize)]
pub struct Probed {
    pub input: String,
    pub file: String,
    pub backend: &'static str,
    /// The host that was used, and why.
    pub host: String,
    pub native_calls: bool,
    pub not_checked: Vec<String>,
    pub runs: Vec<Run>,
}

/// One child process.
#[derive(Serialize)]
pub struct Run {
    pub order: Order,
    pub stage: &'static str,
    pub loaded: bool,
    pub rounds: u8,
    pub mapped: Vec<Mapped>,
    pub bindings: Vec<Binding>,
    pub hooks: Vec<Hook>,
    pub failures: Vec<Failure>,
}

/// One of NVIDIA's files, or the simulation of one, in the child's address space.
#[derive(Clone, PartialEq, Serialize)]
pub struct Mapped {
    pub path: String,
    pub nvidia: &'static str,
    pub major: Option<u32>,
}

#[derive(Serialize)]
pub struct Binding {
    pub importer: String,
    pub symbol: String,
    pub target: String,
    pub is_runtime: bool,
}

#[derive(Serialize)]
pub struct Hook {
    pub path: AllocationPath,
    pub required: bool,
    /// Whether the usage counter rose for every allocation on this path.
    pub seen: bool,
}

#[derive(Serialize)]
pub struct Failure {
    pub kind: &'static str,
    pub step: String,
    pub detail: String,
}

impl Run {
    pub fn new(order: Order, stage: &'static str) -> Self {
        Self {
            order,
            stage,
            loaded: false,
            rounds: 0,
            mapped: vec![],
            bindings: vec![],
            hooks: vec![],
            failures: vec![],
        }
    }

    pub fn runtimes(&self) -> impl Iterator<Item = &Mapped> {
        self.mapped.iter().filter(|mapped| mapped.nvidia == "runtime")
    }
}
