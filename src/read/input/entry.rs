//! One file of a package, whose bytes can be read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::decoder::Method;
use super::deflated::Deflated;
use super::member::{Location, Member};
use super::tree::FileBytes;
use crate::support::{DiskFile, METADATA_SIZE, ReadResult, Source, file_name, pieces};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

#[derive(Clone)]
pub struct Entry {
    pub path: String,
    /// The path under the installation prefix, which is what `$ORIGIN` sees.
    pub installed: String,
    pub size: u64,
    pub(super) origin: Origin,
}

#[derive(Clone)]
pub(super) enum Origin {
    Disk(PathBuf),
    Archive(Arc<dyn Source>, Location),
    Layer(FileBytes),
}

impl Entry {
    pub fn on_disk(path: String, installed: String, size: u64, location: PathBuf) -> Self {
        Self { path, installed, size, origin: Origin::Disk(location) }
    }

    pub fn in_memory(path: String, installed: String, bytes: Vec<u8>) -> Self {
        let size = bytes.len() as u64;
        Self {
            path,
            installed,
            size,
            origin: Origin::Layer(FileBytes { source: Arc::new(bytes), checksum: None }),
        }
    }

    pub fn open(&self) -> ReadResult<Box<dyn Source>> {
        Ok(match &self.origin {
            Origin::Disk(path) => Box::new(DiskFile::open(path)?),
            Origin::Archive(archive, location) => Box::new(Member::open(archive.clone(), *location)?),
            Origin::Layer(content) => Box::new(content.source.clone()),
        })
    }

    /// The whole of a METADATA, WHEEL or RECORD file.
    pub fn read_metadata(&self) -> ReadResult<Vec<u8>> {
        if self.size > METADATA_SIZE {
            bail!(PastLimit, "{} is past the limit of {METADATA_SIZE} bytes", file_name(&self.path));
        }
        let source = self.open()?;
        let bytes = source.read_up_to(0, self.size)?;
        source.verify().map(|()| bytes)
    }

    pub fn compressed_size(&self) -> Option<u64> {
        if let Origin::Archive(_, location) = &self.origin { Some(location.compressed_size) } else { None }
    }

    /// Whether reading can resume from a saved state. bzip2 and LZMA cannot.
    pub(super) fn can_resume(&self) -> bool {
        !matches!(self.origin, Origin::Archive(_, Location { method: Method::Bzip2 | Method::Lzma, .. }))
    }

    pub fn disk_path(&self) -> Option<&Path> {
        if let Origin::Disk(path) = &self.origin { Some(path) } else { None }
    }

    /// The offset of the member's header, which tells it from other members of its name.
    pub fn header_offset(&self) -> Option<u64> {
        if let Origin::Archive(_, location) = &self.origin { Some(location.header) } else { None }
    }

    pub fn deflated(&self) -> ReadResult<Option<Deflated>> {
        let Origin::Archive(archive, location) = &self.origin else { return Ok(None) };
        Ok(Member::open(archive.clone(), *location)?.deflated())
    }

    pub fn compute_checksum(&self) -> ReadResult<u32> {
        let (source, mut hasher) = (self.open()?, crc32fast::Hasher::new());
        for piece in pieces(&*source, 0..source.size()) {
            hasher.update(&piece?);
        }
        Ok(hasher.finalize())
    }

    /// The CRC that the archive records.
    pub fn checksum(&self) -> Option<u32> {
        match &self.origin {
            Origin::Disk(_) => None,
            Origin::Archive(_, location) => Some(location.crc32),
            Origin::Layer(content) => content.checksum,
        }
    }
}
