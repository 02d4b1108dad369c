//! Reads Python source with ruff's parser. Nothing is run.

mod bare_names;
mod expressions;
mod imported;
mod outline;
mod parse;
mod statements;
pub mod syntax;

pub use bare_names::bare_names;
pub use imported::imported_modules;
pub use parse::LOADER_CALLS;
pub use statements::read_module;
