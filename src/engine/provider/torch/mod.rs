//! What is known of PyTorch without its files: how its symbols are named, and what each release exports.

mod api;
mod fit;
mod index;
pub(super) mod releases;

pub use api::{API, NAME, dependency, string_import};
pub use fit::TorchFit;
pub use releases::ReleaseSet;
