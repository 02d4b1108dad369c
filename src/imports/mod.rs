//! Runs load plans through the dependency graph: whether each import works, why not, and what repairs it.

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
pub mod repair;
mod roles;
mod run;
mod run_time;
mod string_abi;
pub mod system_packages;
mod torch_release;
mod verdicts;

pub use causes::{Cause, CauseKind};
pub use early::{EarlyNeed, early_needs};

pub use import::{Import, Verdict};
pub use run_time::Shortfall;
pub use verdicts::Imports;
