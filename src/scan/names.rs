//! Finds versioned library names, such as `libfoo.so.1`, that a file holds as C strings.

use std::collections::BTreeSet;

use memchr::memmem;

use super::pass::{Piece, Scanner};

const MOST_NAMES: usize = 1024;

#[derive(Default)]
pub struct Names(pub BTreeSet<String>);

impl Scanner for Names {
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        if !region.has_data {
            return None;
        }
        let is_first = offset == region.bytes.start;
        for name in memmem::find_iter(bytes, b".so.").filter_map(|at| name_around(bytes, at, is_first)) {
            if self.0.len() < MOST_NAMES {
                self.0.insert(name.into());
            }
        }
        None
    }
}

/// Only a whole string counts: the tail of a path or of prose is not searched for.
fn name_around(bytes: &[u8], suffix: usize, is_first_piece: bool) -> Option<&str> {
    let is_name_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_+.".contains(byte);
    let start = suffix - bytes[..suffix].iter().rev().take(96).take_while(is_name_part).count();
    let version = &bytes[suffix + 4..];
    let length = version.iter().take(24).take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
    let starts_here = bytes[..start].last().map_or(is_first_piece, |before| !(b' '..=b'~').contains(before));
    let is_whole = starts_here && length > 0 && *version.get(length)? == 0;
    str::from_utf8(&bytes[start..suffix + 4 + length]).ok().filter(|_| is_whole)
}
