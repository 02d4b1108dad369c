//! Writes repaired copies of inputs, and checks them. No input is ever written to.

mod content;
mod fingerprint;
mod folder;
mod member;
mod package;
mod pipeline;
mod record;
mod target;
mod wheel;

#[cfg(fuzzing)]
pub use fingerprint::Fingerprint;
pub use pipeline::{FixOptions, fix};
pub use target::Destination;
