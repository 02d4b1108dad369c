//! Finds the names of libraries, such as `libfoo.so.1`, that a file holds as C strings.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::cuda::{libraries, section_named};
use super::pass::{Piece, Scanner};
use crate::read::elf::Elf;
use crate::support::stem_of;

const MOST_NAMES: usize = 1024;
const MOST_COPIES: usize = 8;
const LONGEST_NAME: usize = 96;

/// How a name stands in its string.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Whole,
    /// Code adds the version, as to `libfoo.so.%d`.
    Template,
    /// Inside a path or a message. Only NVIDIA's names are kept in this form.
    Quoted,
    QuotedWithVersion,
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Constants,
    WritableData,
    /// The loader's own strings, among which patchelf leaves the old name when it renames.
    StringTable,
}

#[derive(Clone)]
struct NameString {
    name: String,
    form: Form,
    offset: u64,
    storage: Storage,
    /// It is also a DT_NEEDED or the SONAME.
    is_dynamic_entry: bool,
}

/// The library names among a file's strings.
#[derive(Clone, Default)]
pub struct LibraryNames {
    strings: Vec<NameString>,
    can_open: bool,
    /// The file holds a string such as `lib%s.so` or `.so`, from which code makes a name.
    has_fragment: bool,
}

/// The name without a version of one of NVIDIA's libraries, such as `libcuda.so`.
pub struct BareString<'a> {
    pub stem: &'a str,
    /// Whether it comes before a versioned name of the library. `None` without one.
    pub is_first: Option<bool>,
}

impl LibraryNames {
    fn passed_to_dlopen(&self) -> impl Iterator<Item = &NameString> {
        self.strings.iter().filter(|each| {
            self.can_open
                && matches!(each.form, Form::Whole | Form::Template)
                && each.storage != Storage::StringTable
                && !each.is_dynamic_entry
        })
    }

    /// Every name that the file may pass to `dlopen`.
    pub fn dlopen_arguments(&self) -> BTreeSet<&str> {
        self.passed_to_dlopen().map(|each| each.name.as_str()).collect()
    }

    /// Whether it may also open a name that it composes or is given.
    pub fn may_open_others(&self) -> bool {
        self.can_open && (self.has_fragment || self.passed_to_dlopen().next().is_none())
    }

    /// The arguments that surely name a library: constants that have a version, or are NVIDIA's.
    pub fn opened(&self) -> BTreeSet<&str> {
        let constants = self.passed_to_dlopen().filter(|each| each.storage == Storage::Constants);
        let names = constants.map(|each| each.name.as_str());
        names.filter(|name| !name.ends_with(".so") || libraries::is_nvidias(name)).collect()
    }

    pub fn bare_nvidia(&self) -> Vec<BareString<'_>> {
        let (mut bare, mut versioned) = (BTreeMap::new(), BTreeMap::new());
        for each in self.strings.iter().filter(|each| libraries::by_stem(stem_of(&each.name)).is_some()) {
            let is_bare = each.name.ends_with(".so") && matches!(each.form, Form::Whole | Form::Quoted);
            if is_bare && each.storage == Storage::StringTable {
                continue;
            }
            let first_offsets = if is_bare { &mut bare } else { &mut versioned };
            let first = first_offsets.entry(stem_of(&each.name)).or_insert(each.offset);
            *first = each.offset.min(*first);
        }
        let string =
            |(stem, offset)| BareString { stem, is_first: versioned.get(stem).map(|other| offset < *other) };
        bare.into_iter().map(string).collect()
    }
}

#[derive(Default)]
pub struct NameScanner {
    offsets: BTreeMap<(String, Form), Vec<u64>>,
    fragments: Vec<u64>,
}

impl Scanner for NameScanner {
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        if !region.has_data {
            return None;
        }
        let is_first = offset == region.bytes.start;
        for at in memmem::find_iter(bytes, b".so") {
            let whole = name_around(bytes, at, is_first);
            let is_lost = match whole {
                Some(_) => self.offsets.len() >= MOST_NAMES,
                None => is_fragment(bytes, at, is_first),
            };
            if is_lost && self.fragments.len() < MOST_NAMES {
                self.fragments.push(offset + at as u64);
            }
            let Some((name, form)) = whole.or_else(|| quoted_nvidia_name(bytes, at)) else { continue };
            // NVIDIA's names are few, so other names cannot crowd them out.
            let is_nvidias = libraries::by_stem(stem_of(name)).is_some();
            if self.offsets.len() < if is_nvidias { 2 * MOST_NAMES } else { MOST_NAMES } {
                let offsets = self.offsets.entry((name.into(), form)).or_default();
                if offsets.len() < MOST_COPIES {
                    offsets.push(offset + at as u64);
                }
            }
        }
        None
    }
}

impl NameScanner {
    pub fn into_names(self, elf: &Elf) -> LibraryNames {
        if !elf.kind.runs_on_host() {
            return LibraryNames::default();
        }
        let constants = section_named(elf.sections.as_deref(), ".rodata");
        let storage = |offset: &u64| {
            if elf.string_table.contains(offset) {
                Storage::StringTable
            } else if elf.sections.is_none() || constants.contains(offset) {
                Storage::Constants
            } else {
                Storage::WritableData
            }
        };
        let mut strings = Vec::new();
        for ((name, form), offsets) in self.offsets {
            let is_dynamic_entry = elf.has_entry_for(&name);
            for offset in offsets {
                let (name, storage) = (name.clone(), storage(&offset));
                strings.push(NameString { name, form, offset, storage, is_dynamic_entry });
            }
        }
        let has_fragment = self.fragments.iter().any(|offset| storage(offset) != Storage::StringTable);
        LibraryNames { strings, can_open: elf.can_open_libraries(), has_fragment }
    }
}

/// The start of the string that holds an offset. `None` for prose and paths, which are not searched for.
fn start_of_word(bytes: &[u8], inside: usize, is_first_piece: bool) -> Option<usize> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_+.%{}".contains(byte);
    let start = inside - bytes[..inside].iter().rev().take(LONGEST_NAME).take_while(is_part).count();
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

fn name_around(bytes: &[u8], suffix: usize, is_first_piece: bool) -> Option<(&str, Form)> {
    let (length, form) = match &bytes[suffix + 3..] {
        [0, ..] => (0, Form::Whole),
        [b'.', 0 | b'%' | b'{', ..] => (0, Form::Template),
        [b'.', version @ ..] => {
            let length =
                version.iter().take(24).take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
            (length > 0 && *version.get(length)? == 0).then_some((1 + length, Form::Whole))?
        }
        _ => return None,
    };
    let start = start_of_word(bytes, suffix, is_first_piece)?;
    let name = str::from_utf8(&bytes[start..suffix + 3 + length]).ok()?;
    (start < suffix && !name.contains(['%', '{', '}'])).then_some((name, form))
}

/// A bare name counts only with its closing NUL: without one it is prose.
fn quoted_nvidia_name(bytes: &[u8], suffix: usize) -> Option<(&str, Form)> {
    let form = match &bytes[suffix + 3..] {
        [0, ..] => Form::Quoted,
        [b'.', b'0'..=b'9' | b'%' | b'{', ..] => Form::QuotedWithVersion,
        _ => return None,
    };
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let word = suffix - bytes[..suffix].iter().rev().take(LONGEST_NAME).take_while(is_part).count();
    let start = word + memmem::find(&bytes[word..suffix], b"lib")?;
    let name = str::from_utf8(&bytes[start..suffix + 3]).ok()?;
    libraries::by_stem(stem_of(name)).map(|_| (name, form))
}
