//! Bounds on what one input may cost. `docs/limits.md` lists them for users.

use super::error::ReadResult;

#[derive(Clone, Copy)]
pub struct Limits {
    pub inflated_size: u64,
    pub members: u64,
    pub table_size: u64,
    pub fatbin_size: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { inflated_size: 64 << 30, members: 1_000_000, table_size: 256 << 20, fatbin_size: 256 << 20 }
    }
}

pub const DYNAMIC_ENTRIES: usize = 65_536;
pub const NAME_SIZE: usize = 1 << 20;
pub const ALL_NAMES_SIZE: usize = 16 << 20;
pub const SEARCH_PATH_ENTRIES: usize = 16_384;
pub const VERSION_ENTRIES: usize = 65_536;
pub const DEVICE_IMAGES: usize = 2_000_000;
pub const METADATA_SIZE: u64 = 64 << 20;
pub const DOCUMENT_SIZE: u64 = 4 << 20;
pub const LOG_SIZE: u64 = 64 << 20;
pub const ARCHIVE_NESTING: usize = 8;
pub const NESTING: usize = 16;
pub const PYTHON_SIZE: u64 = 4 << 20;
pub const PYTHON_BLOCKS: usize = 100;
pub const PYTHON_NESTING: usize = 20_000;

/// Refuses an `amount` past `limit`, and names the flag that raises the limit.
pub fn enforce(what: &str, amount: u64, limit: u64, flag: &str) -> ReadResult<()> {
    if amount > limit {
        bail!(PastLimit, "{what} is {amount}, past the limit of {limit}; {flag} raises it");
    }
    Ok(())
}
