//! What importing a module loads, in order, as far as Python's source shows it.

mod absence;
mod bindings;
mod builtins;
mod calls;
mod evaluator;
mod expressions;
mod finder;
mod importing;
mod importlib;
mod planner;
mod roots;
mod sources;
mod standard;
mod statements;
mod steps;
mod value;
mod whole_code;

pub use finder::{FoundLibrary, Interpreter};
pub use planner::{LoadPlan, plan};
pub use roots::{Root, RootKind, is_named_after, is_public};
pub use standard::is_standard;
pub use steps::{
    Broken, Catches, DEEPEST, Damage, Exception, ImportHook, Loadable, ModuleId, ScopeLabel, Step, Unbound,
    always_raises,
};
