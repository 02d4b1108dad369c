//! One file of a package, whose bytes can be read.

use std::path::PathBuf;
use std::sync::Arc;

use super::member;
use crate::support::error::ReadResult;
use crate::support::source::{DiskFile, Source};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

pub struct Entry {
    pub path: String,
    /// The path under the installation prefix, which is what `$ORIGIN` sees.
    pub installed: String,
    pub size: u64,
    pub(super) origin: Origin,
}

pub(super) enum Origin {
    Disk(PathBuf),
    Archive(Arc<dyn Source>, member::Location),
}

impl Entry {
    pub fn open(&self) -> ReadResult<Box<dyn Source>> {
        Ok(match &self.origin {
            Origin::Disk(path) => Box::new(DiskFile::open(path)?),
            Origin::Archive(archive, location) => Box::new(member::Member::open(archive.clone(), *location)?),
        })
    }

    pub fn checksum(&self) -> Option<u32> {
        match &self.origin {
            Origin::Disk(_) => None,
            Origin::Archive(_, location) => Some(location.crc32),
        }
    }
}
