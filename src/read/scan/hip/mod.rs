//! AMD's device code, and the GPUs that it runs on.

mod bundles;
mod target;

pub use bundles::{Bundles, Hip, SECTION};
pub use target::AmdTarget;
pub(super) use target::TABLE;
