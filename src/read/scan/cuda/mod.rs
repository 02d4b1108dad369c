//! NVIDIA's runtime, driver, stubs and device code inside an ELF file.

mod device_code;
mod driver;
pub(super) mod fatbin;
mod getter;
mod host;
pub mod libraries;
mod marks;
mod objects;
mod recognise;
mod sample;
mod target;
mod version;

pub use device_code::{Coverage, DeviceCode};
pub use device_code::{RELOCATABLE_SECTION, RUNNABLE_SECTION, section_named};
pub use driver::Driver;
pub use fatbin::Compression;
pub use getter::Getters;
pub use host::GpuHost;
pub use marks::Marks;
pub use objects::Object;
pub use recognise::{Cuda, Identity};
pub use target::{Fit, Gpu};
pub use version::Version;
