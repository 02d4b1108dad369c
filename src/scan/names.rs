//! Finds the names of libraries, such as `libfoo.so.1`, that a file holds as C strings.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::cuda::{libraries, section_named};
use super::pass::{Piece, Scanner};
use crate::elf::Elf;

const MOST_NAMES: usize = 1024;
const MOST_COPIES: usize = 8;

/// Each name with its offsets. A name without a version is one that code may complete.
#[derive(Default)]
pub struct Names {
    found: BTreeMap<String, Vec<u64>>,
    /// The offsets of strings such as `lib%s.so` and `.so`, from which code makes a name.
    fragments: Vec<u64>,
}

/// What a file may pass to `dlopen`, as far as its constants tell.
#[derive(Clone, Default)]
pub struct DlopenArguments {
    pub names: BTreeSet<String>,
    /// The file may also open a name that it composes or is given.
    pub has_unknown: bool,
}

impl Scanner for Names {
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        if !region.has_data {
            return None;
        }
        let is_first = offset == region.bytes.start;
        for at in memmem::find_iter(bytes, b".so") {
            let (offsets, most) = match name_around(bytes, at, is_first) {
                Some(name) if self.found.len() < MOST_NAMES => {
                    (self.found.entry(name.into()).or_default(), MOST_COPIES)
                }
                None if !is_fragment(bytes, at, is_first) => continue,
                _ => (&mut self.fragments, MOST_NAMES),
            };
            if offsets.len() < most {
                offsets.push(offset + at as u64);
            }
        }
        None
    }
}

/// patchelf leaves other names in the string table when it renames.
fn is_constant(elf: &Elf) -> impl Fn(&u64) -> bool {
    let constants = section_named(elf.sections.as_deref(), ".rodata");
    move |offset| match elf.sections {
        Some(_) => constants.contains(offset),
        None => !elf.string_table.contains(offset),
    }
}

impl Names {
    pub fn versioned(&self) -> BTreeSet<String> {
        self.found.keys().filter(|name| !name.ends_with(".so")).cloned().collect()
    }

    /// The names among the file's constants that have a version, or are NVIDIA's.
    pub fn constants(&self, elf: &Elf) -> BTreeSet<String> {
        let is_constant = is_constant(elf);
        let names = self.found.iter().filter(|(_, offsets)| offsets.iter().any(&is_constant));
        let is_telling = |name: &&String| !name.ends_with(".so") || libraries::is_nvidias(name);
        names
            .map(|(name, _)| name)
            .filter(is_telling)
            .filter(|name| !elf.has_entry_for(name))
            .cloned()
            .collect()
    }

    /// A name may lie in writable data too, so only the loader's own strings are left out.
    pub fn dlopen_arguments(&self, elf: &Elf) -> DlopenArguments {
        let is_data = |offset: &u64| !elf.string_table.contains(offset);
        let in_data = self.found.iter().filter(|(_, offsets)| offsets.iter().any(is_data));
        let mut names = BTreeSet::from_iter(in_data.map(|(name, _)| name.clone()));
        names.retain(|name| !elf.has_entry_for(name));
        // A file that calls dlopen and holds no name gets one from elsewhere.
        let has_unknown =
            elf.can_open_libraries() && (names.is_empty() || self.fragments.iter().any(is_data));
        DlopenArguments { names, has_unknown }
    }
}

/// The start of the string that holds an offset. `None` for prose and paths, which are not searched for.
fn start_of_word(bytes: &[u8], inside: usize, is_first_piece: bool) -> Option<usize> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_+.%{}".contains(byte);
    let start = inside - bytes[..inside].iter().rev().take(96).take_while(is_part).count();
    let starts_here = bytes[..start].last().map_or(is_first_piece, |before| !(b' '..=b'~').contains(before));
    starts_here.then_some(start)
}

fn is_fragment(bytes: &[u8], suffix: usize, is_first_piece: bool) -> bool {
    let rest = &bytes[suffix + 3..];
    let ends_name = matches!(rest, [0 | b'%' | b'{', ..] | [b'.', 0 | b'%' | b'{' | b'0'..=b'9', ..]);
    // A whole name that the end of the piece cuts is met again in the next piece.
    let is_whole = rest.iter().take(32).any(|byte| *byte == 0);
    ends_name && is_whole && start_of_word(bytes, suffix, is_first_piece).is_some()
}

fn name_around(bytes: &[u8], suffix: usize, is_first_piece: bool) -> Option<&str> {
    let length = match &bytes[suffix + 3..] {
        [0, ..] | [b'.', 0 | b'%' | b'{', ..] => 0,
        [b'.', version @ ..] => {
            let length =
                version.iter().take(24).take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
            (length > 0 && *version.get(length)? == 0).then_some(1 + length)?
        }
        _ => return None,
    };
    let start = start_of_word(bytes, suffix, is_first_piece)?;
    let name = str::from_utf8(&bytes[start..suffix + 3 + length]).ok()?;
    (start < suffix && !name.contains(['%', '{', '}'])).then_some(name)
}
