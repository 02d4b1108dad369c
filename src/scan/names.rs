//! Finds the names of libraries, such as `libfoo.so.1`, that a file holds as C strings.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::cuda::{libraries, section_named};
use super::pass::{Piece, Scanner};
use crate::elf::Elf;

const MOST_NAMES: usize = 1024;
const MOST_COPIES: usize = 8;

/// Each name with its offsets. A name without a version is one of NVIDIA's, which code may complete.
#[derive(Default)]
pub struct Names(BTreeMap<String, Vec<u64>>);

impl Scanner for Names {
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        if !region.has_data {
            return None;
        }
        let is_first = offset == region.bytes.start;
        for at in memmem::find_iter(bytes, b".so") {
            if let Some(name) = name_around(bytes, at, is_first).filter(|_| self.0.len() < MOST_NAMES) {
                let offsets = self.0.entry(name.into()).or_default();
                offsets.extend((offsets.len() < MOST_COPIES).then_some(offset + at as u64));
            }
        }
        None
    }
}

impl Names {
    pub fn versioned(&self) -> BTreeSet<String> {
        self.0.keys().filter(|name| !name.ends_with(".so")).cloned().collect()
    }

    /// The names among the file's constants. patchelf leaves others in the string table when it renames.
    pub fn constants(self, elf: &Elf) -> BTreeSet<String> {
        let constants = section_named(elf.sections.as_deref(), ".rodata");
        let is_constant = |offset: &u64| match elf.sections {
            Some(_) => constants.contains(offset),
            None => !elf.string_table.contains(offset),
        };
        let names = self.0.into_iter().filter(|(_, offsets)| offsets.iter().any(is_constant));
        names.map(|(name, _)| name).filter(|name| !elf.has_entry_for(name)).collect()
    }
}

/// Only a whole string counts: the tail of a path or of prose is not searched for.
fn name_around(bytes: &[u8], suffix: usize, is_first_piece: bool) -> Option<&str> {
    let is_name_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_+.".contains(byte);
    let length = match &bytes[suffix + 3..] {
        [0, ..] | [b'.', 0 | b'%' | b'{', ..] => 0,
        [b'.', version @ ..] => {
            let length =
                version.iter().take(24).take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
            (length > 0 && *version.get(length)? == 0).then_some(1 + length)?
        }
        _ => return None,
    };
    let start = suffix - bytes[..suffix].iter().rev().take(96).take_while(is_name_part).count();
    let starts_here = bytes[..start].last().map_or(is_first_piece, |before| !(b' '..=b'~').contains(before));
    let name = str::from_utf8(&bytes[start..suffix + 3 + length]).ok().filter(|_| starts_here)?;
    (length > 0 || libraries::is_nvidias(name)).then_some(name)
}
