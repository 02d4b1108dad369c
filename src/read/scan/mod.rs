//! What one pass over a file's bytes finds.

pub mod abi;
mod code;
mod content;
pub mod cuda;
mod cython;
pub mod hip;
mod module_names;
mod names;
mod needed_bytes;
mod pass;
mod platform;
mod startup;
mod strings;
mod vendor;

#[cfg(fuzzing)]
pub use content::read_device_code;
pub use content::{File, read_elf, read_tables};
pub use names::BareString;
pub use needed_bytes::bytes_for_tables;
pub use vendor::Vendor;
