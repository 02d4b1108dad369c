//! Given these packages on that system: what does each import load, does it work, and what repairs it?

pub mod gpu;
pub mod imports;
pub mod load_plan;
pub mod loader;
pub mod neighbours;
pub mod provider;
pub mod repair;
pub mod resolve;
