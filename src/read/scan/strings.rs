//! Searches a file's constants for given C strings. The file is read again for that, so few are searched.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::content::File;
use super::pass::{Piece, Scanner};

/// Longer than the name of any kernel.
const LONGEST: usize = 64 << 10;

struct WantedStrings<'a> {
    wanted: &'a HashSet<&'a [u8]>,
    found: BTreeSet<&'a [u8]>,
    /// The start of a string that the last piece ended in.
    open: Vec<u8>,
    seen_until: u64,
}

impl Scanner for WantedStrings<'_> {
    fn search(&mut self, Piece { bytes, offset, .. }: Piece) -> Option<usize> {
        let new = bytes.get(self.seen_until.saturating_sub(offset) as usize..)?;
        self.seen_until = offset + bytes.len() as u64;
        for part in new.split_inclusive(|byte| *byte == 0) {
            if self.open.len() < LONGEST {
                self.open.extend(part);
            }
            if part.ends_with(&[0]) {
                self.found.extend(self.open.strip_suffix(&[0]).and_then(|text| self.wanted.get(text)));
                self.open.clear();
            }
        }
        None
    }
}

impl File {
    pub fn constants_among<'a>(&self, wanted: &HashSet<&'a [u8]>) -> BTreeSet<&'a [u8]> {
        let mut strings = WantedStrings { wanted, found: BTreeSet::new(), open: Vec::new(), seen_until: 0 };
        self.search_constants(&mut [&mut strings]);
        strings.found.into_iter().filter_map(|text| wanted.get(text).copied()).collect()
    }
}
