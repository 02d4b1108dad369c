//! What every layer may use: bounds, bytes at any offset, names, text and lenient TOML.

#[macro_use]
pub mod choice;
#[macro_use]
pub mod error;

mod amount;
mod command;
mod cores;
pub mod document;
mod group;
pub mod interrupt;
mod library_name;
mod limits;
pub mod listing;
pub mod pattern;
pub mod quote;
mod secrets;
mod source;
pub mod text;
pub mod unchecked;

pub use amount::Amount;
pub use choice::Choice;
pub use command::ShellCommand;
pub use cores::Core;
pub use document::{Document, FormatVersion, Many, Span, TomlTable, UsageError, embedded, many};
pub use error::{ErrorKind, ReadError, ReadResult};
pub use group::{gather, grouped};
pub use library_name::{
    LibraryName, is_library_path, may_be_library, stem_of, without_digits, without_versions,
};
pub use limits::{
    ALL_NAMES_SIZE, ARCHIVE_NESTING, DEVICE_IMAGES, DYNAMIC_ENTRIES, LOG_SIZE, Limits, METADATA_SIZE,
    NAME_SIZE, NESTING, PYTHON_BLOCKS, PYTHON_NESTING, PYTHON_SIZE, SEARCH_PATH_ENTRIES, VERSION_ENTRIES,
    enforce,
};
pub use pattern::{Pattern, file_name, folder_of, has_suffix, normalise};
pub use secrets::without_secrets;
pub use source::{DiskFile, Reader, Source, Window, pieces};
pub use text::{
    brief, counted, demangle, end_of, escaped, first_few, is_invisible, printable, runs, sample, sentence,
    start_of,
};
pub use unchecked::{Note, Skip, Unchecked};
