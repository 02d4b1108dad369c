//! What people ask of a release: what it needs, what it runs on, what it weighs, and what has changed.

pub mod comparison;
mod difference;
mod family;
pub mod gpus;
mod interface;
pub mod needs;
pub mod pairing;
pub mod parts;
mod snapshot;
mod summary;
pub mod weight;

pub use difference::{Difference, Topic};
pub use snapshot::Snapshot;
pub use summary::Summary;
