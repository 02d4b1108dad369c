//! What one pass over a file's bytes finds.

pub mod cuda;
