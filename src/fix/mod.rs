//! Chooses the safe fixes, and writes fixed copies of inputs. No input is ever written to.

mod changes;
pub mod choice;
mod content;
mod destination;
mod fingerprint;
mod folder;
mod member;
mod package;
mod record;
mod wheel;

pub use destination::{Destination, name_of, protect_copies, targets};
#[cfg(fuzzing)]
pub use fingerprint::Fingerprint;
pub use folder::copy_tree;
pub use package::FixedFiles;
