//! A file whose bytes lie in pieces within another: an uncompressed tar, or a temporary file.

use std::ops::Range;
use std::sync::Arc;

use crate::support::{ReadResult, Source};

pub struct Extents {
    pub base: Arc<dyn Source>,
    pub size: u64,
    /// Ranges of the file, in order and not touching, each with its offset in `base`.
    pub pieces: Vec<(Range<u64>, u64)>,
}

impl Source for Extents {
    fn size(&self) -> u64 {
        self.size
    }

    /// Bytes that were left out are an error, and never read as zeros.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        match self.pieces.get(self.pieces.partition_point(|(range, _)| range.end <= offset)) {
            _ if buffer.is_empty() => Ok(()),
            Some((range, start)) if range.start <= offset && end <= range.end => {
                self.base.read_at(start + (offset - range.start), buffer)
            }
            _ if end > self.size => Err(std::io::ErrorKind::UnexpectedEof.into()),
            _ => bail!(
                Unsupported,
                "this part of the file was not kept from its layer; unpack the image, and use --root"
            ),
        }
    }
}
