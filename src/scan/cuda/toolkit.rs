//! Which nvcc built a device image.

use std::io::{BufReader, Read, Seek, SeekFrom};

use memchr::memmem;

use super::fatbin::{Compression, Image, number};
use super::version::Version;
use crate::support::error::{Obstacle, ReadResult};
use crate::support::source::{Reader, Source};

/// The ELF OS ABI of cubins that keep the toolkit version in `e_version`. Later ones keep it in a note.
const VERSION_IN_HEADER: u8 = 0x33;
const NOTE_START: &[u8] = b"Cuda compilation tools, release ";
const PIECE: u64 = 64 << 10;

pub fn of_ptx((major, _): (u16, u16)) -> Option<Version> {
    // PTX 6 spans toolkits 9 and 10.
    (major >= 7).then(|| Version { major: u32::from(major) + 4, minor: None })
}

/// Decompresses no further than the answer, and takes what it decompresses from `budget`.
pub fn of_cubin(image: &Image, source: &dyn Source, budget: &mut u64) -> ReadResult<Option<Version>> {
    let mut reader = Reader::new(source);
    reader.seek(SeekFrom::Start(image.offset))?;
    let mut stored = BufReader::new(reader.take(image.stored_size));
    match image.compression {
        Compression::None => search(stored, budget),
        Compression::Zstd => search(zstd::Decoder::with_buffer(stored)?.single_frame(), budget),
        Compression::Lz4 => {
            // A raw block cannot be streamed, but a cut-off one still yields its start.
            let mut block = Vec::new();
            for length in [PIECE, image.size] {
                let length = length.min(image.size);
                spend(budget, length)?;
                (&mut stored).take(length).read_to_end(&mut block)?;
                let mut cubin = vec![0; length as usize];
                let _ = lz4_flex::block::decompress_into(&block, &mut cubin);
                if let Some(version) = in_header(&cubin).or_else(|| in_note(&cubin)) {
                    return Ok(Some(version));
                }
            }
            Ok(None)
        }
    }
}

fn search(mut cubin: impl Read, budget: &mut u64) -> ReadResult<Option<Version>> {
    let mut bytes = Vec::new();
    loop {
        let is_first = bytes.is_empty();
        bytes.drain(..bytes.len().saturating_sub(64));
        let length = (&mut cubin)
            .take(PIECE)
            .read_to_end(&mut bytes)
            .map_err(|error| Obstacle::Corrupt.because(format!("the device code is corrupt: {error}")))?;
        spend(budget, length as u64)?;
        let version = in_header(&bytes).filter(|_| is_first).or_else(|| in_note(&bytes));
        if version.is_some() || length == 0 {
            return Ok(version);
        }
    }
}

fn spend(budget: &mut u64, size: u64) -> ReadResult<()> {
    let cause = "decompressing the device code goes past its limit; --max-fatbin-size raises it";
    *budget = budget.checked_sub(size).ok_or_else(|| Obstacle::PastLimit.because(cause))?;
    Ok(())
}

fn in_header(cubin: &[u8]) -> Option<Version> {
    let version = number(cubin, 20, 4)
        .filter(|_| cubin.starts_with(b"\x7fELF") && cubin[7] == VERSION_IN_HEADER)? as u32;
    (version >= 70).then_some(Version { major: version / 10, minor: Some(version % 10) })
}

fn in_note(bytes: &[u8]) -> Option<Version> {
    let rest = &bytes[memmem::find(bytes, NOTE_START)? + NOTE_START.len()..];
    let release = str::from_utf8(&rest[..rest.iter().take(8).position(|&byte| byte == b',')?]).ok()?;
    let (major, minor) = release.split_once('.')?;
    Some(Version { major: major.parse().ok()?, minor: minor.parse().ok() })
}
