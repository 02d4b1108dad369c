//! What importing a module loads, in order, as far as Python's source shows it.

mod bindings;
mod builtins;
mod calls;
mod evaluator;
mod expressions;
mod finder;
mod importing;
mod planner;
mod roots;
mod sources;
mod statements;
mod steps;
mod value;
mod whole_code;

pub use finder::Interpreter;
pub use planner::{LoadPlan, plan};
pub use roots::{Root, is_named_after};
pub use steps::{Broken, Catches, DEEPEST, Damage, Exception, Loadable, ModuleId, ScopeLabel, Step};
