//! Runs load plans through the dependency graph: whether each import works, why not, and what it calls for.

mod checker;
mod dlopen;
mod earlier_load;
mod evidence;
mod explain;
mod fault;
mod fault_list;
mod import;
pub mod interposition;
mod load_error;
mod process;
mod questions;
mod remedies;
mod roles;
mod run;
mod run_time;
mod selection;
mod string_abi;
pub mod system_packages;
mod verdicts;
mod whole_code;

pub use fault::{Fault, FaultKind};
pub use import::Verdict;
pub use remedies::{Misfit, MisfitKind, Remedy};
pub use verdicts::Imports;
pub use whole_code::WholeCode;
