//! elfcheck lints the ELF files in CUDA wheels and build trees.
//!
//! Its interface is the `elfcheck` command: flags, exit codes and JSON. This library exists to build it.

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
mod support;

mod check;
mod cli;
mod config;
mod elf;
mod fix;
#[cfg(fuzzing)]
pub mod fuzz;
mod image;
mod imports;
mod input;
mod load_plan;
mod loader;
mod model;
mod neighbours;
mod package_data;
mod probe;
mod provider;
mod python;
mod release;
mod repair;
mod report;
mod requirements;
mod resolve;
mod rule;
mod scan;
mod table;

pub use cli::main;
