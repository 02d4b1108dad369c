//! The dependency graph: which file or provider satisfies each need, and which imports stay undefined.

mod classify;
mod closure;
mod cpu_builds;
mod defects;
mod expected;
mod graph;
mod lookups;
pub use lookups::FailedLookup;
pub mod opened;
mod resolution;
mod runtime;
mod toolkit;
mod torch_answers;
mod torch_imports;
mod torch_range;
mod transitive;
mod unresolved;
pub mod vendored;
mod view;

pub use graph::{DependencyGraph, IsExternal, LazyDependencies};
pub use resolution::{Need, Resolution, ResolutionKind};
pub use runtime::RuntimeLinkage;
pub use torch_range::TorchRange;
pub use transitive::Transitive;
pub use unresolved::{Unresolved, UnresolvedCause};
pub use view::DistView;
