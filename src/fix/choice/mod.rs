//! Tries fixes on the facts, before any byte is written, to tell the safe from the unsafe.

mod advice;
mod outside;

mod choose;
mod safety;
mod search_paths;
mod trial;

pub use advice::advise;
pub use choose::chosen_linkages;
pub use trial::{Edit, edits_offered};
