//! Random access to a compressed member, in flat memory.
//!
//! A read behind the frontier is served from what was kept, or else resumes from the nearest saved state.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::decoder::{Decoder, Method};
use super::deflated::Deflated;
use super::kept::Kept;
use super::read_ahead::{ReadAhead, STEP, checkpoint_distance};
use crate::support::{ReadResult, Source};

pub const LOCAL_HEADER_SIZE: u64 = 30;
/// The start of a member is kept: it holds all the tables of most ELF files.
const HEAD_SIZE: u64 = 1 << 20;
const PARKED_CURSORS: usize = 8;

#[derive(Clone, Copy)]
pub struct Location {
    pub header: u64,
    pub compressed_size: u64,
    pub size: u64,
    pub crc32: u32,
    pub method: Method,
}

pub struct Member {
    archive: Arc<dyn Source>,
    location: Location,
    compressed: Range<u64>,
    state: Mutex<InflateState>,
}

struct InflateState {
    read_ahead: ReadAhead,
    crc: crc32fast::Hasher,
    kept: Kept,
    cursors: Vec<Decoder>,
    scratch: Vec<u8>,
}

/// About how many bytes are inflated to read a range of a member again, after a read that ended at
/// `position`.
pub fn cost_to_read_again(size: u64, position: u64, range: Range<u64>) -> u64 {
    if range.end <= HEAD_SIZE {
        return 0;
    }
    let from_checkpoint = checkpoint_distance(size) / 2;
    range.start.checked_sub(position).unwrap_or(from_checkpoint).min(from_checkpoint) + range.end
        - range.start
}

impl Member {
    pub fn open(archive: Arc<dyn Source>, location: Location) -> ReadResult<Self> {
        let header = archive.read_up_to(location.header, LOCAL_HEADER_SIZE)?;
        let [b'P', b'K', 3, 4, .., name_low, name_high, extra_low, extra_high] = header[..] else {
            bail!(Corrupt, "the member's header is damaged");
        };
        let names = u64::from(u16::from_le_bytes([name_low, name_high]))
            + u64::from(u16::from_le_bytes([extra_low, extra_high]));
        let start = location.header + LOCAL_HEADER_SIZE + names;
        let compressed = start..start.saturating_add(location.compressed_size);
        if compressed.end > archive.size() {
            bail!(Truncated, "the member is truncated: it runs past the end of the archive");
        }
        let (decoder, mut kept) =
            (Decoder::new(location.method, &*archive, compressed.clone())?, Kept::default());
        kept.add(0..HEAD_SIZE, 0);
        let state = InflateState {
            read_ahead: ReadAhead::new(archive.clone(), decoder, location.size, HEAD_SIZE),
            crc: crc32fast::Hasher::new(),
            kept,
            cursors: Vec::new(),
            scratch: Vec::new(),
        };
        Ok(Self { archive, location, compressed, state: Mutex::new(state) })
    }

    pub fn deflated(self) -> Option<Deflated> {
        let is_deflate = matches!(self.location.method, Method::Deflate);
        is_deflate.then_some(Deflated {
            archive: self.archive,
            bytes: self.compressed,
            size: self.location.size,
        })
    }

    fn read_behind(&self, state: &mut InflateState, offset: u64, output: &mut [u8]) -> ReadResult<()> {
        if let Some(kept) = state.kept.get(offset, output.len()) {
            output.copy_from_slice(kept);
            return Ok(());
        }
        let checkpoint = state.read_ahead.checkpoints.iter().rfind(|saved| saved.position <= offset);
        let useful = checkpoint.map_or(0, |saved| saved.position)..=offset;
        let parked = (0..state.cursors.len())
            .filter(|&index| useful.contains(&state.cursors[index].position))
            .max_by_key(|&index| state.cursors[index].position);
        let resumed = match parked {
            Some(index) => Some(state.cursors.remove(index)),
            None => checkpoint.and_then(Decoder::fork),
        };
        let mut cursor = resumed.map_or_else(
            || Decoder::new(self.location.method, &*self.archive, self.compressed.clone()),
            Ok,
        )?;
        while cursor.position < offset {
            let piece = piece_of(&mut state.scratch, offset - cursor.position);
            cursor.fill(&*self.archive, piece)?;
        }
        cursor.fill(&*self.archive, output)?;
        if state.cursors.len() == PARKED_CURSORS {
            state.cursors.remove(0);
        }
        state.cursors.push(cursor);
        Ok(())
    }
}

impl InflateState {
    fn advance(&mut self, output: &mut [u8]) -> ReadResult<()> {
        let offset = self.read_ahead.position;
        self.read_ahead.fill(output)?;
        self.crc.update(output);
        self.kept.pass(offset, output);
        Ok(())
    }

    fn advance_to(&mut self, offset: u64) -> ReadResult<()> {
        let mut scratch = std::mem::take(&mut self.scratch);
        while self.read_ahead.position < offset {
            self.advance(piece_of(&mut scratch, offset - self.read_ahead.position))?;
        }
        self.scratch = scratch;
        Ok(())
    }
}

fn piece_of(scratch: &mut Vec<u8>, wanted: u64) -> &mut [u8] {
    let length = wanted.min(STEP) as usize;
    scratch.resize(scratch.len().max(length), 0);
    &mut scratch[..length]
}

impl Source for Member {
    fn size(&self) -> u64 {
        self.location.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.advance_to(offset)?;
        let passed = (state.read_ahead.position - offset).min(buffer.len() as u64) as usize;
        let (behind, ahead) = buffer.split_at_mut(passed);
        if !behind.is_empty() {
            self.read_behind(state, offset, behind)?;
        }
        for piece in ahead.chunks_mut(STEP as usize) {
            state.advance(piece)?;
        }
        Ok(())
    }

    fn keep(&self, bytes: Range<u64>) {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.kept.add(bytes, state.read_ahead.position);
    }

    fn verify(&self) -> ReadResult<()> {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.advance_to(self.size())?;
        if state.crc.clone().finalize() != self.location.crc32 {
            bail!(Corrupt, "the member is corrupt: its CRC checksum does not match");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::support::ErrorKind;

    fn content() -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(7);
        (0..4 << 20).map(|_| random.u8(b'a'..b'e')).collect()
    }

    fn member(content: &[u8], method: Method, crc32: u32) -> Member {
        let mut archive = [&b"PK\x03\x04"[..], &[0; 26]].concat();
        match method {
            Method::Lzma => unreachable!("Python writes these in tests/cli/oddities.rs"),
            Method::Stored => archive.write_all(content),
            Method::Deflate => flate2::write::DeflateEncoder::new(&mut archive, flate2::Compression::fast())
                .write_all(content),
            Method::Bzip2 => {
                bzip2::write::BzEncoder::new(&mut archive, bzip2::Compression::fast()).write_all(content)
            }
        }
        .unwrap();
        let (compressed_size, size) = (archive.size() - LOCAL_HEADER_SIZE, content.len() as u64);
        Member::open(Arc::new(archive), Location { header: 0, compressed_size, size, crc32, method }).unwrap()
    }

    #[test]
    fn reads_in_any_order_give_the_content() {
        let (content, mut random) = (content(), fastrand::Rng::with_seed(1));
        for (method, reads) in [(Method::Stored, 200), (Method::Deflate, 200), (Method::Bzip2, 12)] {
            let member = member(&content, method, crc32fast::hash(&content));
            member.keep(0..3 << 19);
            member.keep(3 << 20..7 << 19);
            for _ in 0..reads {
                let scale = random.u32(1..21);
                let (offset, length) = (random.usize(..content.len()), random.usize(..1 << scale));
                let expected = &content[offset..content.len().min(offset + length)];
                assert!(member.read_up_to(offset as u64, length as u64).unwrap() == expected, "{offset}");
            }
            member.verify().unwrap();
            assert_eq!(
                member.read_at(member.size() - 1, &mut [0; 2]).unwrap_err().kind,
                ErrorKind::Truncated
            );
        }
    }

    #[test]
    fn damage_far_into_a_member_has_one_cause_with_or_without_a_second_thread() {
        let content = content();
        let causes = [1, 64].map(|threads| {
            let whole = member(&content, Method::Deflate, 0);
            let location =
                Location { compressed_size: whole.location.compressed_size - 1000, ..whole.location };
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Member::open(whole.archive, location).unwrap().verify().unwrap_err().kind)
        });
        assert_eq!(causes, [ErrorKind::Truncated; 2]);
    }

    #[test]
    fn a_member_is_read_afresh_after_one_that_was_left_halfway_or_broke() {
        let content = &content()[..1 << 16];
        let sound = || member(content, Method::Deflate, crc32fast::hash(content));
        sound().read_up_to(0, 1000).unwrap();
        // A first match that reaches back one byte, where only an earlier member's bytes could be.
        let archive = [&b"PK\x03\x04"[..], &[0; 26], &[0x03, 0x02, 0x00]].concat();
        let location = Location { header: 0, compressed_size: 3, size: 3, crc32: 0, method: Method::Deflate };
        let stale = Member::open(Arc::new(archive), location).unwrap().read_up_to(0, 3);
        assert_eq!(stale.unwrap_err().kind, ErrorKind::Corrupt);
        sound().verify().unwrap();
    }

    #[test]
    fn bytes_that_were_never_asked_for_count_in_the_checksum() {
        let mut content = content();
        let crc32 = crc32fast::hash(&content);
        content[2 << 20] ^= 1;
        let member = member(&content, Method::Deflate, crc32);
        member.read_up_to(member.size() - 10, 10).unwrap();
        assert_eq!(member.verify().unwrap_err().kind, ErrorKind::Corrupt);
    }
}
