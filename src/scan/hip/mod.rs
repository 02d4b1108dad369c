//! AMD's device code, and the GPUs that it runs on.

mod bundles;
mod target;

pub use bundles::{Bundles, Hip, SECTION};
pub(super) use target::TABLE;
pub use target::Target;
