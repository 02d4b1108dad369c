//! A machine that a job is to run on: its GPU and its driver.

use std::str::FromStr;

use super::driver::Driver;
use super::target::Gpu;
use super::version::Version;

#[derive(Clone, PartialEq)]
pub struct GpuHost {
    /// As `--host` has it. `None` for this machine, and for `--cuda-arch` and `--cuda-driver`.
    pub name: Option<String>,
    pub gpu: Option<Gpu>,
    pub driver: Option<Driver>,
}

impl GpuHost {
    /// Whether its driver is too old for code that needs the driver of this CUDA.
    pub fn lacks(&self, cuda: Version) -> bool {
        self.driver.is_some_and(|driver| driver.cuda < cuda)
    }

    pub fn lacks_major(&self, major: u32) -> bool {
        self.driver.is_some_and(|driver| driver.cuda.major < major)
    }

    pub fn names<'a>(hosts: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        hosts.into_iter().filter_map(|host| host.name.clone()).collect()
    }
}

impl FromStr for GpuHost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (gpu, driver) = text.split_once(':').map_or((text, None), |(gpu, driver)| (gpu, Some(driver)));
        let explain = |reason| format!("{reason}. A host is a GPU and its driver, such as H100:580");
        // Alone, the number of a driver would pass for that of a GPU.
        let gpu: Gpu = gpu.trim().parse().map_err(explain)?;
        if Driver::of_branch(gpu.0).is_some() {
            return Err(explain(format!("`{text}` starts with a driver")));
        }
        let driver = driver.map(str::parse).transpose().map_err(explain)?;
        Ok(Self { name: Some(text.trim().into()), gpu: Some(gpu), driver })
    }
}
