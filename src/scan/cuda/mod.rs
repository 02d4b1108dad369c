//! NVIDIA's runtime, driver, stubs and device code inside an ELF file.

mod device_code;
mod fatbin;
mod getter;
pub mod libraries;
mod marks;
mod recognise;
pub mod target;
mod toolkit;
mod version;

pub use getter::Getters;
pub use marks::Marks;
pub use recognise::{Cuda, Identity};
pub use version::Version;
