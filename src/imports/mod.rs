//! Runs load plans through the dependency graph: whether each import works, why not, and what repairs it.

mod causes;
mod dlopen;
mod early;
mod fault;
mod process;
mod remedies;
pub mod repair;
mod roles;
mod run;
mod string_abi;
mod system_packages;
mod verdicts;

pub use causes::{Cause, CauseKind};
pub use early::{EarlyNeed, early_needs};

pub use verdicts::{Import, Imports, Verdict};
