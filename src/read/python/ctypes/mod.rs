//! The names that a package's Python takes from its own libraries, through ctypes or torch's pluggable
//! allocator.
//!
//! The load plan runs what an import runs. A handle also travels through classes, through globals that a
//! later call sets, and with paths that are only partly known. So this goes the other way: from each use
//! back to the calls that can have made the handle.

mod file_names;
mod guards;
mod lookups;
mod modules;
mod platform;
mod scopes;
mod trace;

pub use lookups::{NameLookup, lookups};
pub use modules::PythonMember;
