//! What is known of the libraries and symbols that lie outside the files that were read.

mod answer;
mod dependencies;
mod dependency;
pub mod packages;
mod platform;
pub mod python;
#[cfg(test)]
mod real_wheels;
pub mod torch;

pub use answer::{Answer, Provider};
pub use dependencies::{Dependencies, dependencies};
pub use dependency::{Dependency, VersionFit};
pub use platform::{Nvidia, System};
