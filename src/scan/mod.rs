//! What one pass over a file's bytes finds.

mod content;
pub mod cuda;
mod pass;

#[cfg(fuzzing)]
pub use content::read_device_code;
pub use content::read_elf;
