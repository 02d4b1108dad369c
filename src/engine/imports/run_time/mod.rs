//! The libraries that a package opens after its import, and what it goes without where one is not found.

mod explain;
mod features;
mod search;

pub use features::lost_features;
