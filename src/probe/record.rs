//! What the probe saw. These are facts; the `probe-*` rules make the verdict.

use serde::Serialize;

use super::recipe::{AllocationPath, Order};
use crate::read::scan::cuda::Identity;

#[derive(Serialize)]
pub struct Probed {
    pub input: String,
    pub file: String,
    pub backend: HostKind,
    /// The host that was used, and why.
    pub host: String,
    pub native_calls: bool,
    pub not_checked: Vec<String>,
    pub runs: Vec<ProbeRun>,
    /// The kernels of the file and of the libraries that it loads, unless an earlier probe had them.
    pub kernels: Vec<Kernels>,
}

/// The result of loading one file's objects on a real GPU.
#[derive(Serialize)]
pub struct Kernels {
    pub file: String,
    pub gpu: u32,
    pub objects: usize,
    pub refusals: Vec<RefusedObject>,
}

#[derive(Serialize)]
pub struct RefusedObject {
    /// Where the object starts in the file.
    pub offset: u64,
    pub status: u32,
    pub error: String,
}

#[apply(choice)]
pub enum HostKind {
    Gpu,
    Simulated,
    Python,
}

#[apply(choice)]
pub enum StageName {
    Survey,
    RealBinding,
    RoundTrip,
    Load,
    NativeAllocator,
    AsyncAllocator,
    ExpandableAllocator,
}

/// One child process.
#[derive(Serialize)]
pub struct ProbeRun {
    pub order: Order,
    pub stage: StageName,
    pub loaded: bool,
    pub rounds: u8,
    pub mapped: Vec<Mapped>,
    pub bindings: Vec<Binding>,
    /// A file's calls of functions that it exports itself, which the loader has bound to another file.
    #[serde(skip)]
    pub bypassed_hooks: Vec<Binding>,
    pub hooks: Vec<Hook>,
    pub failures: Vec<ProbeFailure>,
}

/// One of NVIDIA's files, or the simulation of one, in the child's address space.
#[derive(Clone, PartialEq, Serialize)]
pub struct Mapped {
    pub path: String,
    pub nvidia: Identity,
    pub major: Option<u32>,
    /// The host maps it even without the library.
    pub by_host: bool,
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
pub struct ProbeFailure {
    pub kind: FailureKind,
    pub step: String,
    pub detail: String,
}

#[apply(choice)]
pub enum FailureKind {
    Load,
    Start,
    Signal,
    Exit,
    Timeout,
    NativeError,
    CudaError,
    WrongBytes,
    WrongUsage,
    WrongDevice,
    Leak,
    Misuse,
}

/// Rules match on the class, so that a new kind of failure is always covered by a rule.
#[apply(choice)]
pub enum FailureClass {
    Load,
    Crash,
    RoundTrip,
}

impl FailureKind {
    pub fn class(self) -> FailureClass {
        match self {
            Self::Load | Self::Start => FailureClass::Load,
            Self::Signal | Self::Exit | Self::Timeout => FailureClass::Crash,
            Self::NativeError
            | Self::CudaError
            | Self::WrongBytes
            | Self::WrongUsage
            | Self::WrongDevice
            | Self::Leak
            | Self::Misuse => FailureClass::RoundTrip,
        }
    }
}

impl ProbeRun {
    pub fn new(order: Order, stage: StageName) -> Self {
        Self {
            order,
            stage,
            loaded: false,
            rounds: 0,
            mapped: vec![],
            bindings: vec![],
            bypassed_hooks: vec![],
            hooks: vec![],
            failures: vec![],
        }
    }

    pub fn runtimes(&self) -> impl Iterator<Item = &Mapped> {
        self.mapped.iter().filter(|mapped| mapped.nvidia == Identity::Runtime)
    }
}
