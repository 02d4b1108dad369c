//! What the kernel says of NVIDIA's hardware, whether or not a driver works.

use std::fs;
use std::path::PathBuf;

use crate::read::input::Files;
use crate::read::scan::cuda::Driver;

pub struct Kernel {
    /// The folder that holds `sys` and `proc`.
    root: PathBuf,
}

/// The kernel gives its files a size that they do not have, so they are read as streams.
fn text(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

impl Kernel {
    pub fn of_host() -> Self {
        Self { root: "/".into() }
    }

    /// One that is set aside for a virtual machine is not this system's.
    pub fn has_nvidia_gpu(&self) -> bool {
        const NVIDIA: &str = "0x10de";
        const DISPLAY_CLASS: &str = "0x03";
        Files::Host.children(&self.root.join("sys/bus/pci/devices")).iter().any(|device| {
            text(device.join("vendor")).trim() == NVIDIA
                && text(device.join("class")).starts_with(DISPLAY_CLASS)
                && !fs::read_link(device.join("driver")).is_ok_and(|driver| driver.ends_with("vfio-pci"))
        })
    }

    /// The release of NVIDIA's module, if that is loaded.
    pub fn driver(&self) -> Option<Driver> {
        let version = text(self.root.join("proc/driver/nvidia/version"));
        let mut words = version.lines().next()?.split_whitespace();
        words.find(|word| word.contains('.'))?.parse().ok()
    }

    /// The name of each GPU that the module drives.
    pub fn models(&self) -> Vec<String> {
        let gpus = Files::Host.children(&self.root.join("proc/driver/nvidia/gpus"));
        let model = |gpu: PathBuf| {
            text(gpu.join("information"))
                .lines()
                .find_map(|line| Some(line.strip_prefix("Model:")?.trim().into()))
        };
        gpus.into_iter().filter_map(model).collect()
    }
}
