//! Reads TOML as people type it, and points at mistakes in the source.

mod file;
mod section;
pub mod spelling;
mod usage_error;

pub use file::{Document, Span, embedded};
pub use section::TomlTable;
pub(crate) use spelling::deserialize_from_text;
pub use spelling::{FormatVersion, Many, many};
pub use usage_error::UsageError;
