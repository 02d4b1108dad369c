//! Reads Python source with ruff's parser. Nothing is run.

mod expressions;
mod mentions;
mod outline;
mod parse;
mod statements;
pub mod syntax;

pub use mentions::{ImportStatements, Script, import_statements, read_script};
pub use parse::LOADER_CALLS;
pub use statements::read_module;
