//! Reads an ELF file as the loader does: through its program headers.

mod code_map;
mod defect;
mod dynamic;
pub mod edit;
mod file;
mod hash;
mod headers;
mod image;
mod kind;
mod linkage;
mod notes;
mod packing;
mod relocations;
mod sections;
pub mod slots;
mod symbols;
mod versions;

pub use code_map::CodeMap;
pub use defect::{Defect, DefectKind};
pub use file::{Elf, prepare, read};
pub use image::Region;
pub use kind::Kind;
pub use linkage::Linkage;
pub use notes::Priority;
pub use packing::RELR_VERSION;
pub use sections::Section;
pub use symbols::Symbol;
pub use versions::VersionNeed;
