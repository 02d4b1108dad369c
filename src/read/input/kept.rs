//! Parts of a member that stay in memory as they pass, so that they need not be inflated again.

use std::ops::Range;

/// For one member.
const MOST_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Kept(Vec<(Range<u64>, Vec<u8>)>);

impl Kept {
    /// A range that touches an earlier one lengthens it. Otherwise it must still lie ahead.
    pub fn add(&mut self, range: Range<u64>, position: u64) {
        let room = MOST_BYTES - self.0.iter().map(|(range, _)| range.end - range.start).sum::<u64>();
        if range.end.saturating_sub(range.start) > room {
            return;
        }
        let is_open =
            |known: &Range<u64>| known.end >= position && (known.start..=known.end).contains(&range.start);
        match self.0.iter_mut().find(|(known, _)| is_open(known)) {
            Some((known, _)) => known.end = known.end.max(range.end),
            None if position <= range.start && !range.is_empty() => self.0.push((range, Vec::new())),
            None => {}
        }
    }

    /// Keeps the wanted part of the bytes at `offset`, which follow the bytes of the last call.
    pub fn pass(&mut self, offset: u64, bytes: &[u8]) {
        for (range, kept) in &mut self.0 {
            let place = |at: u64| at.saturating_sub(offset).min(bytes.len() as u64) as usize;
            kept.extend_from_slice(&bytes[place(range.start)..place(range.end)]);
        }
    }

    pub fn get(&self, offset: u64, length: usize) -> Option<&[u8]> {
        self.0
            .iter()
            .find_map(|(range, kept)| kept.get(offset.checked_sub(range.start)? as usize..)?.get(..length))
    }
}
