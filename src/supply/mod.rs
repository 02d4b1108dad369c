//! What supplies each needed library: the set, the system, NVIDIA's driver, or a declared dependency.

mod closure;
mod dependency;
mod explain;
mod links;
mod reach;
mod runtime;
mod subject;

pub use closure::Closure;
pub use dependency::is_torch_symbol;
pub use links::Links;
pub use reach::Reach;
pub use subject::Subject;
