//! Tries fixes on the facts, before any byte is written, to tell the safe from the unsafe.

mod advice;
mod outside;
mod repeat;
mod round;
mod safety;
mod trial;

pub use advice::advise;
pub use repeat::planned_linkages;
pub use trial::{Edit, edits_offered};
