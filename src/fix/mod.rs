//! Writes repaired copies of inputs, and checks them. No input is ever written to.

mod content;
mod folder;
mod likeness;
mod member;
mod package;
mod pipeline;
mod record;
mod target;
mod wheel;

#[cfg(fuzzing)]
pub use likeness::Likeness;
pub use pipeline::{Request, fix};
pub use target::Destination;
