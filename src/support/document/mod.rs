//! Reads TOML as people type it, and points at mistakes in the source.

mod file;
mod mistake;
mod section;
pub mod spelling;

pub use file::{Document, embedded};
pub use mistake::Mistake;
pub use section::Section;
pub(crate) use spelling::deserialize_from_text;
pub use spelling::{FormatVersion, Many, many};
