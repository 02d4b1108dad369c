//! Runs load plans through the dependency graph: whether each import works, why not, and what it calls for.

mod branches;
mod checker;
mod dlopen;
mod earlier_load;
mod evidence;
mod explain;
mod fault;
mod fault_list;
mod import;
pub mod interposition;
mod interpreter;
mod load_error;
mod main_library;
mod not_found;
mod parts;
mod process;
mod questions;
mod remedies;
mod requirements;
mod roles;
mod run;
mod run_time;
mod scope;
mod selection;
mod string_abi;
mod system_copy;
pub mod system_packages;
mod verdicts;
mod whole_code;

pub use fault::{Fault, FaultKind, Importance};
pub use import::{Import, Verdict};
pub use interpreter::interpreter_fault;
pub use not_found::find_library;
pub use remedies::{Misfit, MisfitKind, OtherBuild, Remedy, VariableChange, require};
pub use verdicts::{Imports, Inquiry};
pub use whole_code::WholeCode;
