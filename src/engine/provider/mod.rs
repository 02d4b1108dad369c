//! What is known of the libraries and symbols that lie outside the files that were read.

mod answer;
mod dependencies;
mod dependency;
pub mod packages;
mod platform;
mod python;
#[cfg(test)]
mod real_wheels;
pub mod torch;

pub use answer::{Answer, Provider};
pub use dependencies::{Dependencies, dependencies, extra_with};
pub use dependency::{Dependency, VersionFit};
pub use packages::{frameworks, is_framework_library, named, owner_of_core_library, split_toolkit, toolkits};
pub use platform::{Nvidia, System};
pub use python::{InterpreterSymbols, Pythons, is_python_symbol, pythons_with, stable_since};
