//! One position in a member's compressed stream, which can be saved and resumed.

use std::cell::Cell;
use std::ops::Range;

use super::inflater::{Inflater, corrupt};
use crate::support::{ReadResult, Source};

#[derive(Clone, Copy)]
pub enum Method {
    Stored,
    Deflate,
    Bzip2,
    Lzma,
}

pub struct Decoder {
    codec: Codec,
    /// How many bytes have come out.
    pub position: u64,
    /// The compressed bytes not yet consumed, as offsets in the archive.
    remaining: Range<u64>,
    buffer: Vec<u8>,
    buffered: Range<usize>,
}

enum Codec {
    Stored,
    Deflate(Inflater),
    Bzip2(bzip2::Decompress),
    Lzma(liblzma::stream::Stream),
}

thread_local! {
    /// Inflaters are reused: a new one clears its window, which costs more than reading a member's first
    /// bytes.
    static SPARE: Cell<Option<Inflater>> = const { Cell::new(None) };
}

impl Decoder {
    pub fn new(method: Method, archive: &dyn Source, mut compressed: Range<u64>) -> ReadResult<Self> {
        let codec = match method {
            Method::Stored => Codec::Stored,
            Method::Deflate => {
                Codec::Deflate(SPARE.take().and_then(Inflater::reset).map_or_else(Inflater::new, Ok)?)
            }
            Method::Bzip2 => Codec::Bzip2(bzip2::Decompress::new(false)),
            Method::Lzma => Codec::Lzma(lzma_stream(archive, &mut compressed)?),
        };
        Ok(Self { codec, position: 0, remaining: compressed, buffer: Vec::new(), buffered: 0..0 })
    }

    /// A second decoder at the same position. bzip2 and LZMA have no way to copy their state.
    pub fn fork(&self) -> Option<Self> {
        let codec = match &self.codec {
            Codec::Stored => Codec::Stored,
            Codec::Deflate(inflater) => Codec::Deflate(inflater.fork()?),
            Codec::Bzip2(_) | Codec::Lzma(_) => return None,
        };
        let remaining = self.remaining.clone();
        Some(Self { codec, position: self.position, remaining, buffer: Vec::new(), buffered: 0..0 })
    }

    pub fn fill(&mut self, archive: &dyn Source, mut output: &mut [u8]) -> ReadResult<()> {
        while !output.is_empty() {
            let (consumed, produced) = self.step(archive, output)?;
            if consumed == 0 && produced == 0 {
                bail!(Truncated, "the member holds fewer bytes than its header declares");
            }
            self.remaining.start += consumed as u64;
            self.position += produced as u64;
            output = &mut output[produced..];
        }
        Ok(())
    }

    fn step(&mut self, archive: &dyn Source, output: &mut [u8]) -> ReadResult<(usize, usize)> {
        let left = self.remaining.end - self.remaining.start;
        if self.buffered.is_empty() && !matches!(self.codec, Codec::Stored) {
            // Most members are asked for their first bytes only, so a small request reads little.
            let length = left.min(output.len().clamp(512, 256 << 10) as u64) as usize;
            self.buffer.resize(self.buffer.len().max(length), 0);
            archive.read_at(self.remaining.start, &mut self.buffer[..length])?;
            self.buffered = 0..length;
        }
        let input = &self.buffer[self.buffered.clone()];
        let (consumed, produced) = match &mut self.codec {
            Codec::Stored => {
                let length = left.min(output.len() as u64) as usize;
                archive.read_at(self.remaining.start, &mut output[..length])?;
                return Ok((length, length));
            }
            Codec::Deflate(inflater) => inflater.inflate(input, output)?,
            Codec::Bzip2(stream) => {
                let before = (stream.total_in(), stream.total_out());
                stream.decompress(input, output).map_err(|_| corrupt())?;
                ((stream.total_in() - before.0) as usize, (stream.total_out() - before.1) as usize)
            }
            Codec::Lzma(stream) => {
                let before = (stream.total_in(), stream.total_out());
                stream.process(input, output, liblzma::stream::Action::Run).map_err(|_| corrupt())?;
                ((stream.total_in() - before.0) as usize, (stream.total_out() - before.1) as usize)
            }
        };
        self.buffered.start += consumed;
        Ok((consumed, produced))
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        if let Codec::Deflate(inflater) = std::mem::replace(&mut self.codec, Codec::Stored) {
            SPARE.set(Some(inflater));
        }
    }
}

/// Reads the version and the properties that a zip puts before LZMA data.
fn lzma_stream(archive: &dyn Source, compressed: &mut Range<u64>) -> ReadResult<liblzma::stream::Stream> {
    const HEADER_SIZE: u64 = 9;
    let header = archive.read_up_to(compressed.start, HEADER_SIZE.min(compressed.end - compressed.start))?;
    let [_, _, 5, 0, ref properties @ ..] = header[..] else { return Err(corrupt()) };
    let mut filters = liblzma::stream::Filters::new();
    filters.lzma1_properties(properties).map_err(|_| corrupt())?;
    compressed.start += HEADER_SIZE;
    liblzma::stream::Stream::new_raw_decoder(&filters).map_err(|_| corrupt())
}
