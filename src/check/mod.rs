//! From paths to results.

pub mod inspect;
pub mod judge;
mod pipeline;
mod result;

pub use pipeline::{check, link};
pub use result::{Report, RuleText};
