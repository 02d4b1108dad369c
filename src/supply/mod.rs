//! What supplies each needed library: the set, the system, NVIDIA's driver, or a declared dependency.

mod brought;
mod closure;
mod declared;
mod dependency;
mod explain;
pub mod framework;
mod graph;
mod lack;
mod line;
mod marker;
mod packages;
pub mod python;
#[cfg(test)]
mod real_wheels;
pub mod requirement;
mod resolution;
mod runtime;
mod source;
mod torch_abi;
mod unresolvable;
mod unresolved;
mod view;

pub use brought::Transitive;
pub use declared::{Dependencies, dependencies};
pub use dependency::{Dependency, VersionFit};
pub use graph::DependencyGraph;
pub use packages::{is_torch_library, is_torch_symbol, split_toolkit};
pub use resolution::{Need, Resolution, ResolutionKind};
pub use runtime::RuntimeLinkage;
pub use torch_abi::torch_string_import;
pub use unresolved::{Cause, Unresolved};
pub use view::DistView;
