//! The libraries that a package opens after its import, and what it goes without where one is not found.

mod explain;
mod features;
mod search;
mod shortfall;

pub use features::shortfalls;
pub use shortfall::Shortfall;
