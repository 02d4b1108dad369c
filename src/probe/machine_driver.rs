//! The driver that an environment's jobs would get on this machine, and whether it starts.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;

use super::gpu::{Hardware, RealDriver, describe};
use super::harness::workspace::DRIVER_NAME;
use super::harness::{ChildProcess, Recogniser, Supervisor};
use super::kernel::Kernel;
use crate::read::input::environment::Environment;
use crate::read::input::{ELF_MAGIC, Files, location};
use crate::read::scan::cuda::{Driver, Gpu};
use crate::support::{LibraryName, stem_of};

const STUB: u32 = 34;
const NO_DEVICE: u32 = 100;
/// Where Kubernetes, WSL and NixOS put the driver.
const UNUSUAL_FOLDERS: [&str; 3] = ["/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", "/run/opengl-driver/lib"];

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
    pub is_preloaded: bool,
    /// The driver that the loader would find without that file.
    pub next: Option<PathBuf>,
    pub visible_devices: Option<String>,
    /// Where the machine has NVIDIA's hardware and the loader finds no driver.
    pub absence: Option<DriverAbsence>,
}

pub struct DriverAbsence {
    pub has_kernel_module: bool,
    /// A folder that has the driver, and that the loader does not search.
    pub unsearched: Option<&'static str>,
}

pub struct DriverInquiry {
    files: Files,
    preloaded: Option<PathBuf>,
    /// The folders of LD_LIBRARY_PATH.
    library_path: Vec<PathBuf>,
    /// Each `libcuda.so.1`, in the order of the loader's search.
    candidates: Vec<PathBuf>,
    /// The folders whose code must not run.
    forbidden: Vec<PathBuf>,
    visible_devices: Option<String>,
}

/// The loader passes over a 32-bit library, which drivers install beside the other.
fn is_loadable(files: &Files, path: &Path) -> bool {
    let head = files.file(path, DRIVER_NAME).and_then(|file| file.open()?.read_up_to(0, 5));
    head.is_ok_and(|head| head.strip_prefix(ELF_MAGIC) != Some(&[1]))
}

impl DriverInquiry {
    pub fn new(environment: &Environment, may_run_its_code: bool) -> Self {
        let system = &environment.system;
        let library_path = Vec::from_iter(system.library_path().iter().map(|folder| system.locate(folder)));
        let cached = system.cached_libraries().into_iter().filter(|(name, _)| name == DRIVER_NAME);
        // A preloaded file stands for its SONAME, whatever the search would find.
        let preloads = system.variable("LD_PRELOAD").unwrap_or_default().to_string_lossy();
        let preloaded =
            preloads.split([':', ' ']).find(|path| path.contains('/') && stem_of(path) == "libcuda");
        let preloaded = preloaded.map(|path| system.locate(path));
        let mut candidates = Vec::from_iter(preloaded.clone());
        candidates.extend(library_path.iter().map(|folder| folder.join(DRIVER_NAME)));
        candidates.extend(cached.map(|(name, folder)| location(folder).join(name)));
        candidates
            .extend(system.glibc_default_folders().iter().map(|folder| location(folder).join(DRIVER_NAME)));
        candidates.retain(|path| is_loadable(&system.files, path));
        Self {
            files: system.files.clone(),
            preloaded,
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
            Err(_) if file.is_none() => return self.absence(),
            Err(reason) => return self.fault(None, format!("it does not load: {reason}")),
        };
        match driver.start() {
            Ok(0) => driver.hardware().map_or_else(|reason| self.fault(None, reason), DriverState::Works),
            Ok(status) => self.refusal(status),
            Err(reason) => self.fault(None, reason),
        }
    }

    /// Starts nothing: for another user's process, or a container, the driver's file is not ours to run.
    pub fn ask_kernel(&self) -> DriverState {
        let Some(file) = self.candidates.first() else { return self.absence() };
        let real = self.files.canonicalize(file).unwrap_or_default();
        if Recogniser::default().is_stub(&self.files.on_host(&real)) {
            return self.refusal(STUB);
        }
        let kernel = Kernel::of_host();
        let Some(module) = kernel.driver() else { return self.absence() };
        let models = kernel.models();
        let first_visible = self.visible_devices.as_deref().and_then(|list| list.split(',').next());
        let is_hidden = |first: &str| {
            first.is_empty()
                || first
                    .trim()
                    .parse::<i64>()
                    .is_ok_and(|index| !(0..models.len().max(1) as i64).contains(&index))
        };
        if first_visible.is_some_and(is_hidden) {
            return self.fault(Some(NO_DEVICE), "CUDA_VISIBLE_DEVICES names no GPU".into());
        }
        // A compat package is newer than the kernel's module.
        let own = LibraryName::parse(&real.to_string_lossy()).major().and_then(Driver::of_branch);
        let gpus =
            models.iter().filter_map(|model| model.parse::<Gpu>().ok()).unique_by(|gpu| gpu.0).zip(0..);
        DriverState::Works(Hardware {
            driver: own.unwrap_or(module),
            file: file.clone(),
            gpus: gpus.collect(),
        })
    }

    fn absence(&self) -> DriverState {
        let kernel = Kernel::of_host();
        if !kernel.has_nvidia_gpu() {
            return DriverState::Absent;
        }
        let unsearched = UNUSUAL_FOLDERS
            .into_iter()
            .find(|folder| self.files.is_file(&Path::new(folder).join(DRIVER_NAME)));
        let absence = DriverAbsence { has_kernel_module: kernel.driver().is_some(), unsearched };
        DriverState::Fails(DriverFault {
            absence: Some(absence),
            ..self.described(None, "it has no driver".into())
        })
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
        DriverState::Fails(self.described(status, detail))
    }

    fn described(&self, status: Option<u32>, detail: String) -> DriverFault {
        let file = self.candidates.first();
        let real = |path: &Path| self.files.canonicalize(path).ok();
        let is_same = |other: &Path| file.is_some_and(|file| real(file) == real(other));
        let mut others = self.library_path.clone();
        others.retain(|folder| !is_same(&folder.join(DRIVER_NAME)));
        DriverFault {
            absence: None,
            is_preloaded: file.is_some() && file == self.preloaded.as_ref(),
            status,
            detail,
            file: file.cloned(),
            other_folders: (others.len() < self.library_path.len()).then_some(others),
            next: self.candidates.iter().find(|other| !is_same(other)).cloned(),
            visible_devices: self.visible_devices.clone(),
        }
    }
}
