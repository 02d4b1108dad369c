//! What is known of the inputs, what is expected of them, and what is found.

mod build_tree;
mod builds;
mod distribution;
pub mod expect;
mod finding;
mod fix;
mod id_map;
mod inputs;
mod lookups;
mod member;
pub mod module;
mod reader;
mod set;
mod value;
mod variant;

pub use crate::read::scan::File;
pub use builds::by_build;
pub use distribution::Distribution;
pub use expect::{Expectations, RequiredSymbol};
pub use finding::{ConfigItem, Effect, Excerpt, Finding, Help, Level, Stops};
pub use fix::{Fix, Offer};
pub use inputs::{for_each_distribution, for_each_input};
pub use member::{Depth, Progress, Reading};
pub use reader::read_all;
pub use set::{DistributionId, FileId, PerDistribution, PerFile, Set};
pub use value::{Cell, Dotted, Operands, ShellWords, Type, Value, split_version, texts, version_numbers};
pub use variant::{Claim, Label, Variant};
