//! What every layer may use: bounds, bytes at any offset, names, text and lenient TOML.

pub mod choice;
pub mod cores;
pub mod document;
pub mod error;
pub mod interrupt;
pub mod library_name;
pub mod limits;
pub mod listing;
pub mod pattern;
pub mod quote;
pub mod source;
pub mod text;
pub mod unchecked;
