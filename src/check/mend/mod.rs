//! Tries fixes on the facts, before any byte is written, to tell the safe from the unsafe.

mod advice;
mod harm;
mod outside;
mod plan;
mod rounds;
mod trial;

pub use advice::advise;
pub use rounds::mended;
pub use trial::{Edit, edits_offered};
