//! What supplies each needed library: the set, the system, NVIDIA's driver, or a declared dependency.

mod closure;
mod dependency;
mod explain;
mod links;
pub mod python;
mod reach;
mod runtime;
mod subject;
mod unresolved;

pub use closure::Closure;
pub use dependency::is_torch_symbol;
pub use links::Links;
pub use reach::Reach;
pub use subject::Subject;
pub use unresolved::{Cause, Unresolved};
