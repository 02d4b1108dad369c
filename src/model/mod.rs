//! What is known of an input, what is expected of it, and what is found.

pub mod expect;
pub mod facts;
pub mod finding;
