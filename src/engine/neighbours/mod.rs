//! Distributions that are installed together, and what goes wrong between them.

mod clash;
mod companion;
mod gather;
mod machine;
mod missing;
mod old_abi;
mod overwrite;
mod preloads;
mod requirement_graph;
mod resolved_env;
mod runtimes;
mod shadow;
mod unused;

pub use clash::Clash;
pub use gather::Neighbours;
pub use old_abi::OldAbi;
pub use overwrite::Overwrite;
pub use resolved_env::{InstalledDist, ResolvedEnv};
