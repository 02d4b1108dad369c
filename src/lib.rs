//! elfcheck lints the ELF files in CUDA wheels and build trees.
//!
//! Its interface is the `elfcheck` command: flags, exit codes and JSON. This library exists to build it.

mod check;
mod cli;
mod config;
mod cuda;
mod document;
mod elf;
mod expect;
mod facts;
mod finding;
#[cfg(fuzzing)]
pub mod fuzz;
mod input;
mod inspect;
mod judge;
mod library_name;
mod limits;
mod loader;
mod pattern;
mod probe;
mod report;
mod rule;
mod source;
mod table;
mod text;

pub use cli::main;
