//! The driver that an environment's jobs would get on this machine, and whether it starts.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::gpu::{Hardware, RealDriver, describe};
use super::harness::workspace::DRIVER_NAME;
use super::harness::{ChildProcess, Recogniser, Supervisor};
use crate::read::input::environment::Environment;
use crate::read::input::{ELF_MAGIC, location};
use crate::support::{DiskFile, Source};

const STUB: u32 = 34;

pub enum DriverState {
    Absent,
    Works(Hardware),
    Fails(DriverFault),
    /// With the reason.
    NotAsked(String),
}

impl DriverState {
    /// `None` without a GPU.
    pub fn hardware(&self) -> Option<&Hardware> {
        match self {
            Self::Works(hardware) if !hardware.gpus.is_empty() => Some(hardware),
            _ => None,
        }
    }
}

pub struct DriverFault {
    /// What `cuInit` returns. `None` where the driver does not load, or fails in another way.
    pub status: Option<u32>,
    pub detail: String,
    pub file: Option<PathBuf>,
    /// Where LD_LIBRARY_PATH leads to the file, its other folders.
    pub other_folders: Option<Vec<PathBuf>>,
    /// The driver that the loader would find without that file.
    pub next: Option<PathBuf>,
    pub visible_devices: Option<String>,
}

pub struct DriverInquiry {
    /// The folders of LD_LIBRARY_PATH.
    library_path: Vec<PathBuf>,
    /// Each `libcuda.so.1`, in the order of the loader's search.
    candidates: Vec<PathBuf>,
    /// The folders whose code must not run.
    forbidden: Vec<PathBuf>,
    visible_devices: Option<String>,
}

/// The loader passes over a 32-bit library, which drivers install beside the other.
fn is_loadable(path: &Path) -> bool {
    let head = DiskFile::open(path).and_then(|file| file.read_up_to(0, 5));
    head.is_ok_and(|head| head.strip_prefix(ELF_MAGIC) != Some(&[1]))
}

impl DriverInquiry {
    pub fn new(environment: &Environment, may_run_its_code: bool) -> Self {
        let system = &environment.system;
        let library_path = Vec::from_iter(system.library_path().iter().map(|folder| system.locate(folder)));
        let cached = system.cached_libraries().into_iter().filter(|(name, _)| name == DRIVER_NAME);
        let mut candidates = Vec::from_iter(library_path.iter().map(|folder| folder.join(DRIVER_NAME)));
        candidates.extend(cached.map(|(name, folder)| location(folder).join(name)));
        candidates.retain(|path| is_loadable(path));
        Self {
            library_path,
            candidates,
            forbidden: if may_run_its_code { Vec::new() } else { environment.own_folders() },
            visible_devices: system.variable("CUDA_VISIBLE_DEVICES").map(|list| list.display().to_string()),
        }
    }

    pub fn ask(&self) -> DriverState {
        let file = self.candidates.first();
        if let Some(own) = file.filter(|file| self.is_forbidden(file)) {
            if Recogniser::default().is_stub(own) {
                return self.refusal(STUB);
            }
            return DriverState::NotAsked(format!(
                "the driver {} is part of the environment, whose code runs only under --probe",
                own.display()
            ));
        }
        let _supervisor = Supervisor::start();
        let process = match self.start_child() {
            Ok(process) => process,
            Err(error) => return DriverState::NotAsked(format!("no child process can be started: {error}")),
        };
        // The loader may know of folders that its cache does not.
        let mut driver = match RealDriver::load(process, file.map_or(DRIVER_NAME.as_ref(), PathBuf::as_path))
        {
            Ok(driver) => driver,
            Err(_) if file.is_none() => return DriverState::Absent,
            Err(reason) => return self.fault(None, format!("it does not load: {reason}")),
        };
        match driver.start() {
            Ok(0) => driver.hardware().map_or_else(|reason| self.fault(None, reason), DriverState::Works),
            Ok(status) => self.refusal(status),
            Err(reason) => self.fault(None, reason),
        }
    }

    fn is_forbidden(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_default();
        self.forbidden.iter().any(|folder| real.starts_with(folder))
    }

    /// It needs no temporary folder, and the driver's own needs cannot lead into the environment.
    fn start_child(&self) -> std::io::Result<ChildProcess> {
        let folders = self.library_path.iter().filter(|folder| !self.is_forbidden(folder));
        let mut command = Command::new(env::current_exe()?);
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(std::io::Error::other)?);
        command.env("CUDA_CACHE_DISABLE", "1");
        ChildProcess::spawn(command, Duration::from_secs(30))
    }

    fn refusal(&self, status: u32) -> DriverState {
        self.fault(Some(status), format!("cuInit returned {}", describe(status)))
    }

    fn fault(&self, status: Option<u32>, detail: String) -> DriverState {
        let file = self.candidates.first();
        let real = |path: &Path| path.canonicalize().ok();
        let is_same = |other: &Path| file.is_some_and(|file| real(file) == real(other));
        let mut others = self.library_path.clone();
        others.retain(|folder| !is_same(&folder.join(DRIVER_NAME)));
        DriverState::Fails(DriverFault {
            status,
            detail,
            file: file.cloned(),
            other_folders: (others.len() < self.library_path.len()).then_some(others),
            next: self.candidates.iter().find(|other| !is_same(other)).cloned(),
            visible_devices: self.visible_devices.clone(),
        })
    }
}
