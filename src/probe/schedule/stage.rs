//! The setting of one child: its program, its library path, and who plays the host.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::probe::harness::ChildProcess;
use crate::probe::harness::Harness;
use crate::probe::protocol::Request;
use crate::probe::recipe::AllocationPath;
use crate::probe::record::{HostKind, StageName};

#[derive(Clone)]
pub enum Host {
    /// The embedded host, over this runtime.
    Embedded {
        runtime: PathBuf,
        host: PathBuf,
    },
    /// A real runtime that is loaded and never called, since it would refuse the simulated driver.
    RuntimeOnly(PathBuf),
    Torch,
    Absent,
}

#[derive(Clone)]
pub struct Stage {
    pub name: StageName,
    pub host: Host,
    pub python: Option<OsString>,
    pub library_path: Vec<PathBuf>,
    pub environment: Vec<(&'static str, OsString)>,
    /// Empty when the host has no device, so that only loading is checked.
    pub paths: Vec<AllocationPath>,
    pub is_simulated: bool,
    /// Where its Python has packages installed.
    pub sites: Vec<PathBuf>,
    pub torch_maps: Vec<String>,
}

/// The stages to run in each load order, and what to say about them.
pub struct Schedule {
    pub backend: HostKind,
    pub host: String,
    pub stages: Vec<Stage>,
    pub not_checked: Vec<String>,
}

impl Stage {
    pub fn new(name: StageName, host: Host, library_path: Vec<PathBuf>) -> Self {
        Self {
            name,
            host,
            python: None,
            library_path,
            environment: vec![],
            paths: vec![],
            is_simulated: false,
            sites: vec![],
            torch_maps: vec![],
        }
    }

    pub fn launch(&self, harness: &Harness) -> Result<ChildProcess, String> {
        let spawned =
            harness.workspace.command(self.python.as_deref(), &self.library_path).and_then(|mut command| {
                command.envs(self.environment.iter().cloned());
                ChildProcess::spawn(command, harness.settings.timeout)
            });
        spawned.map_err(|error| format!("cannot start the probe's child: {error}"))
    }

    /// Whether the host maps a file even without the library.
    pub fn host_maps(&self, path: &str) -> bool {
        match &self.host {
            Host::Embedded { runtime, .. } | Host::RuntimeOnly(runtime) => runtime == Path::new(path),
            Host::Torch => self.torch_maps.iter().any(|mapped| mapped == path),
            Host::Absent => false,
        }
    }

    /// What brings the host into the process. As in PyTorch, only the runtime goes into the global scope.
    pub fn host_requests(&self) -> Vec<Request> {
        match &self.host {
            Host::Embedded { runtime, host } => {
                vec![Request::load(runtime, true), Request::load(host, false)]
            }
            Host::RuntimeOnly(runtime) => vec![Request::load(runtime, true)],
            Host::Torch => vec![Request::ImportTorch],
            Host::Absent => vec![],
        }
    }

    /// Makes requests of a child that holds none of the input, and gives the replies or the first failure.
    pub fn rehearse(
        &self,
        harness: &Harness,
        requests: Vec<Request>,
    ) -> Result<Vec<serde_json::Value>, String> {
        let mut process = self.launch(harness)?;
        for request in self.host_requests() {
            process.require(&request)?;
        }
        requests.iter().map(|request| process.require(request)).collect()
    }
}

pub fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).into()
}
