//! Runs load plans through the dependency graph: whether each import works, why not, and what it calls for.

mod causes;
mod checker;
mod dlopen;
mod early;
mod explain;
mod fault;
mod import;
pub mod interposition;
mod process;
mod remedies;
mod roles;
mod run;
mod run_time;
mod string_abi;
pub mod system_packages;
mod verdicts;

pub use causes::{Cause, CauseKind};
pub use early::{EarlyNeed, early_needs};
pub use import::{Import, Verdict};
pub use remedies::{Misfit, MisfitKind, Remedy};
pub use run_time::Shortfall;
pub use verdicts::Imports;
