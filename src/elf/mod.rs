//! Reads an ELF file as the loader does: through its program headers.

mod defect;
mod dynamic;
mod file;
mod image;
mod kind;
pub mod relocations;
mod sections;
mod symbols;
mod versions;

pub use file::{Elf, read, regions};
pub use image::Region;
pub use kind::Kind;
pub use sections::Section;
pub use symbols::Symbol;
