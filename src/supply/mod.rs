//! What supplies each needed library: the set, the system, NVIDIA's driver, or a declared dependency.

mod brought;
mod closure;
mod declared;
mod dependency;
mod explain;
pub mod framework;
mod lack;
mod line;
mod links;
mod marker;
mod packages;
pub mod python;
mod reach;
#[cfg(test)]
mod real_wheels;
pub mod requirement;
mod runtime;
mod source;
mod stranded;
mod subject;
mod torch_abi;
mod unresolved;

pub use brought::Brought;
pub use declared::{Dependencies, dependencies};
pub use dependency::{Dependency, Fit};
pub use links::Links;
pub use packages::{is_torch_library, is_torch_symbol, split_toolkit};
pub use reach::{Need, Reach, ReachKind};
pub use runtime::RuntimeLinkage;
pub use subject::Subject;
pub use torch_abi::torch_string_import;
pub use unresolved::{Cause, Unresolved};
