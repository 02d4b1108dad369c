//! Gives a file another linkage: in place where that fits, and otherwise by rebuilding it.

mod headers;
mod in_place;
mod layout;
mod patch;
mod rebuild;
mod room;
mod tables;
mod wanted;

pub use in_place::patches;
pub use layout::FILLER_NAME;
pub use patch::Patched;
pub use rebuild::rebuild;
