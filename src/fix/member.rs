//! Compresses an edited member. If the member was patched in place, only the blocks around each patch are
//! redone.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use sha2::{Digest, Sha256};

use super::content::{EditedBytes, copy, for_each_piece};
use crate::read::elf::edit::Patched;
use crate::read::input::record_row::encode_digest;
use crate::read::input::{Deflated, RestartPoint};
use crate::support::interrupt::refuse_if_interrupted;
use crate::support::{ReadResult, Source};

/// How far back a block can refer to earlier content.
const DEFLATE_WINDOW: u64 = 32 << 10;

pub struct Compressed {
    /// A file that holds the deflate stream.
    pub stream: PathBuf,
    pub size: u64,
    pub crc32: u32,
    /// As RECORD spells it.
    pub digest: String,
}

pub fn compress(content: &EditedBytes, original: Option<Deflated>, stream: &Path) -> ReadResult<Compressed> {
    let (mut output, size) = (File::create(stream)?, content.source().size());
    let (mut crc, mut sha) = (crc32fast::Hasher::new(), Sha256::new());
    let mut hash = |piece: &[u8]| {
        crc.update(piece);
        sha.update(piece);
        Ok(refuse_if_interrupted()?)
    };
    if let (EditedBytes::Patched(patched), Some(original)) = (content, original) {
        let restart_points = original.restart_points(|position, piece| {
            patched.overlay(position, piece);
            hash(piece)
        })?;
        splice(patched, &original, &restart_points, &mut output)?;
    } else {
        for_each_piece(content.source(), 0..size, hash)?;
        deflate(content.source(), 0..size, true, &mut output)?;
    }
    Ok(Compressed {
        stream: stream.into(),
        size,
        crc32: crc.finalize(),
        digest: format!("sha256={}", encode_digest(sha)),
    })
}

fn splice(
    patched: &Patched,
    original: &Deflated,
    restart_points: &[RestartPoint],
    output: &mut File,
) -> ReadResult<()> {
    // Ranges of indexes into `restart_points`, where one past the last is the end of the stream.
    let mut stretches = Vec::<Range<usize>>::new();
    for patch in &patched.patches {
        let start =
            restart_points.partition_point(|restart_point| restart_point.position <= patch.offset) - 1;
        let end = restart_points.partition_point(|restart_point| {
            restart_point.position < patch.offset + patch.bytes.len() as u64 + DEFLATE_WINDOW
        });
        match stretches.last_mut().filter(|last| last.end >= start) {
            Some(last) => last.end = end.max(last.end),
            None => stretches.push(start..end),
        }
    }
    let mut copied = original.bytes.start;
    for Range { start, end } in stretches {
        let after = restart_points
            .get(end)
            .copied()
            .unwrap_or(RestartPoint { offset: original.bytes.end, position: patched.size() });
        copy(&*original.archive, copied..restart_points[start].offset, output)?;
        deflate(
            patched,
            restart_points[start].position..after.position,
            end == restart_points.len(),
            output,
        )?;
        copied = after.offset;
    }
    copy(&*original.archive, copied..original.bytes.end, output)
}

/// Unless it is the last, a stretch ends on a whole byte, so that other blocks can follow.
fn deflate(source: &dyn Source, range: Range<u64>, is_last: bool, output: &mut File) -> ReadResult<()> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    for_each_piece(source, range, |piece| {
        encoder.write_all(piece)?;
        Ok(output.write_all(&std::mem::take(encoder.get_mut()))?)
    })?;
    Ok(output.write_all(&if is_last { encoder.finish()? } else { encoder.flush_finish()? })?)
}
