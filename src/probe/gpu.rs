//! Asks the real driver, in a child that holds none of the input: which GPUs there are, and what they load.

use std::fs;
use std::path::{Path, PathBuf};

use super::harness::workspace::DRIVER_NAME;
use super::harness::{ChildProcess, Harness};
use super::protocol::{Request, Word};
use super::record::{Kernels, RefusedObject, StageName};
use super::schedule::{Host, Stage};
use crate::read::model::File;
use crate::read::scan::cuda::{Driver, Gpu, Version};
use crate::support::Source;

pub struct Hardware {
    pub driver: Driver,
    /// The driver's library, or else its name.
    pub file: PathBuf,
    /// One device of each kind, with its number.
    pub gpus: Vec<(Gpu, u64)>,
}

pub struct RealDriver {
    process: ChildProcess,
    /// The name or the path by which the child loaded it.
    library: String,
}

impl RealDriver {
    /// `None` on a machine without a driver.
    pub fn open(harness: &Harness) -> Result<Option<Self>, String> {
        let process = Stage::new(StageName::Survey, Host::Absent, harness.settings.library_path.clone())
            .launch(harness)?;
        Ok(Self::load(process, DRIVER_NAME.as_ref()).ok())
    }

    pub fn load(mut process: ChildProcess, library: &Path) -> Result<Self, String> {
        process.require(&Request::load(library, false))?;
        Ok(Self { process, library: library.to_string_lossy().into() })
    }

    /// The status, and what was written to the first argument, which is a pointer where `gives` is set.
    fn attempt(&mut self, function: &str, gives: bool, arguments: Vec<Word>) -> Result<(u32, u64), String> {
        let arguments = gives.then(|| Word::Buffer(vec![])).into_iter().chain(arguments).collect();
        let reply = self.process.require(&Request::Call {
            path: self.library.clone(),
            function: function.into(),
            arguments,
        })?;
        Ok((reply[0].as_u64().unwrap_or(0) as u32, reply[1].as_u64().unwrap_or(0)))
    }

    fn call(&mut self, function: &str, gives: bool, numbers: &[u64]) -> Result<u64, String> {
        match self.attempt(function, gives, numbers.iter().copied().map(Word::Number).collect())? {
            (0, value) => Ok(value),
            (status, _) => Err(format!("{function} returned {}", describe(status))),
        }
    }

    /// The status of `cuInit`.
    pub fn start(&mut self) -> Result<u32, String> {
        Ok(self.attempt("cuInit", false, vec![Word::Number(0)])?.0)
    }

    pub fn hardware(&mut self) -> Result<Hardware, String> {
        const MAJOR: u64 = 75;
        const MINOR: u64 = 76;
        self.call("cuInit", false, &[0])?;
        let version = self.call("cuDriverGetVersion", true, &[])? as u32;
        let mut gpus: Vec<(Gpu, u64)> = Vec::new();
        for ordinal in 0..self.call("cuDeviceGetCount", true, &[])? {
            let device = self.call("cuDeviceGet", true, &[ordinal])?;
            let mut attribute = |which| self.call("cuDeviceGetAttribute", true, &[which, device]);
            let gpu = Gpu((attribute(MAJOR)? * 10 + attribute(MINOR)?) as u32);
            if gpus.iter().all(|(known, _)| *known != gpu) {
                gpus.push((gpu, device));
            }
        }
        Ok(Hardware {
            file: self.library.clone().into(),
            driver: Driver::for_cuda(Version::from_api(version)),
            gpus,
        })
    }

    /// Has a GPU load each object that has kernels, as the runtime would before the first launch.
    pub fn load_kernels(
        &mut self,
        harness: &Harness,
        file: &File,
        source: &dyn Source,
        (gpu, device): (Gpu, u64),
    ) -> Result<Kernels, String> {
        let context = self.call("cuDevicePrimaryCtxRetain", true, &[device])?;
        self.call("cuCtxSetCurrent", false, &[context])?;
        // The child's working directory is the scratch folder.
        let (name, mut refusals, mut objects) = ("object.fatbin", Vec::new(), 0);
        for object in file.cuda.device_code.iter().flat_map(|code| code.with_kernels()) {
            let (offset, size) = (object.bytes.start, object.bytes.end - object.bytes.start);
            let bytes = source.read_up_to(offset, size).map_err(|error| error.to_string())?;
            fs::write(harness.workspace.scratch().join(name), bytes).map_err(|error| error.to_string())?;
            objects += 1;
            match self.attempt("cuModuleLoad", true, vec![Word::Buffer(name.into())])? {
                (0, module) => drop(self.call("cuModuleUnload", false, &[module])?),
                (status, _) if is_the_machines_fault(status) => {
                    return Err(format!("cuModuleLoad returned {}", describe(status)));
                }
                (status, _) => refusals.push(RefusedObject { offset, status, error: describe(status) }),
            }
        }
        Ok(Kernels { file: file.path.clone(), gpu: gpu.0, objects, refusals })
    }
}

/// Memory ran out, the driver's compiler is not installed or is turned off, or the call is not supported.
fn is_the_machines_fault(status: u32) -> bool {
    matches!(status, 2 | 221 | 223 | 801)
}

pub fn describe(status: u32) -> String {
    let words = match status {
        2 => "out of memory",
        34 => "the driver is a link stub",
        100 => "no device",
        101 => "a device number is not valid",
        200 => "the image is not valid",
        209 => "no kernel image for this GPU",
        218 => "the PTX does not compile",
        221 => "the driver's PTX compiler is not installed",
        222 => "the PTX is newer than the driver",
        802 => "the system is not yet initialised",
        803 => "the driver's library and its kernel module differ",
        804 => "this GPU has no forward compatibility",
        _ => return format!("error {status}"),
    };
    format!("error {status} ({words})")
}
