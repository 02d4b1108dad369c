//! From paths to results.

mod change;
pub mod checker;
mod diff;
mod doctor;
mod findings;
pub mod inspect;
mod link;
mod pipeline;
pub mod plan;
mod result;
mod survey;

pub use change::{Change, Repaired};
pub use diff::diff;
pub use doctor::doctor;
pub use link::link;
pub use pipeline::{check, neighbours, resolve_with_neighbours};
pub use result::{Compared, Report, RuleText};
pub use survey::{Survey, summarise, survey};
