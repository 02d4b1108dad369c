//! Reads Python source with ruff's parser. Nothing is run.

mod added_folders;
mod bare_names;
mod cell;
pub mod ctypes;
mod expressions;
mod imported;
mod outline;
mod parse;
mod statements;
pub mod syntax;
mod words;

pub use added_folders::added_folders;
pub use bare_names::bare_names;
pub use cell::plain_python;
pub use imported::imported_modules;
pub use parse::LOADER_CALLS;
pub use statements::read_module;
pub use words::{may_open_library, word_hash, word_hashes};
