//! Bytes that take the place of others in a file.

use object::Endianness;
use object::read::elf::FileHeader;

use crate::read::elf::image::MappedElf;
use crate::support::{ErrorKind, ReadError, ReadResult, Source};

pub struct Patch {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// A file as it reads with its patches.
pub struct Patched {
    pub original: Box<dyn Source>,
    pub patches: Vec<Patch>,
}

impl Patched {
    /// For the original's bytes from `offset` on.
    pub fn overlay(&self, offset: u64, buffer: &mut [u8]) {
        for patch in &self.patches {
            let (start, end) = (
                patch.offset.max(offset),
                (patch.offset + patch.bytes.len() as u64).min(offset + buffer.len() as u64),
            );
            if start < end {
                let length = (end - start) as usize;
                buffer[(start - offset) as usize..][..length]
                    .copy_from_slice(&patch.bytes[(start - patch.offset) as usize..][..length]);
            }
        }
    }
}

impl Source for Patched {
    fn size(&self) -> u64 {
        self.original.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        self.original.read_at(offset, buffer).map(|()| self.overlay(offset, buffer))
    }
}

/// The patches that make the `old` bytes at an address read as `new`.
pub fn differences<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    address: u64,
    old: &[u8],
    new: &[u8],
) -> ReadResult<Vec<Patch>> {
    const PIECE: usize = 256;
    let (start, _) =
        image.locate(address).filter(|_| old.len() == new.len()).ok_or_else(|| unmapped("a table"))?;
    let changed = old.chunks(PIECE).zip(new.chunks(PIECE)).enumerate().filter(|(_, (old, new))| old != new);
    let patch = |(place, (old, new)): (usize, (&[u8], &[u8]))| {
        let first = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        Patch { offset: start + (place * PIECE + first) as u64, bytes: new[first..].into() }
    };
    Ok(changed.map(patch).collect())
}

pub fn unmapped(table: &str) -> ReadError {
    ErrorKind::Corrupt.because(format!("{table} lies outside the load segments"))
}
