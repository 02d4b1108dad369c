//! The bytes of an ELF file that `doctor` reads, for a reader that cannot keep the whole file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::content::read_tables;
use crate::support::{Limits, ReadResult, Source, Window};

/// Notes what is read, so that this file need not know what the readers look at.
struct Recorded<'a> {
    source: &'a dyn Source,
    ranges: Mutex<Vec<Range<u64>>>,
}

impl Source for Recorded<'_> {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        self.ranges.lock().unwrap_or_else(PoisonError::into_inner).push(range);
        self.source.read_at(offset, buffer)
    }
}

/// In order, and not touching. They are those of `read_tables`, the notes, and the constants that are
/// searched later.
pub fn bytes_for_tables(source: &dyn Source, path: &str, limits: &Limits) -> Vec<Range<u64>> {
    /// A smaller gap costs more to note than to keep.
    const GAP: u64 = 4096;
    let recorded = Recorded { source, ranges: Mutex::new(vec![0..GAP; 1]) };
    let file = read_tables(&recorded, path, limits, true);
    let mut ranges = recorded.ranges.into_inner().unwrap_or_else(PoisonError::into_inner);
    if let Ok(file) = file {
        let sections = file.elf.sections.as_deref().into_iter().flatten();
        ranges.extend(
            sections.filter(|section| section.name.starts_with(".note")).map(|section| section.bytes.clone()),
        );
        let constants = file.may_search_constants().then(|| file.constants(source.size()));
        ranges.extend(constants.map(|bytes| bytes.start..bytes.end.saturating_add(Window::CAPACITY)));
    }
    ranges.sort_by_key(|range| range.start);
    let mut merged = Vec::<Range<u64>>::new();
    for range in ranges
        .into_iter()
        .map(|range| range.start..range.end.min(source.size()))
        .filter(|range| !range.is_empty())
    {
        match merged.last_mut().filter(|last| range.start <= last.end + GAP) {
            Some(last) => last.end = last.end.max(range.end),
            None => merged.push(range),
        }
    }
    merged
}
