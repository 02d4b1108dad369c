//! Finds the strings that tell what a file holds, and the headers of its fatbins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::device_code::{RUNNABLE_SECTION, section_named};
use super::fatbin;
use super::libraries::{self, TABLE};
use super::objects::Collector;
use super::version::Version;
use crate::elf::Elf;
use crate::scan::pass::{Piece, Scanner};
use crate::support::{Limits, ReadResult, Source, Window};

const MOST_NAMES: usize = 1024;
const NAME_STARTS: [&str; 3] = ["libcu", "libnv", "libnpp"];
/// The name of an NVIDIA library, found as a string.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct NameString {
    pub stem: String,
    pub versioned: bool,
}

pub struct Marks {
    marks: BTreeSet<&'static str>,
    /// With the first and the last offset of each.
    name_strings: BTreeMap<NameString, [u64; 2]>,
    pub(super) objects: Collector,
}

struct Searchers {
    marks: Vec<&'static str>,
    data: AhoCorasick,
}

static SEARCHERS: LazyLock<Searchers> = LazyLock::new(|| {
    let table = &TABLE.marks;
    let majors = table.static_majors.iter().map(|entry| &entry.mark);
    let all =
        table.static_runtime.iter().chain(majors).chain(&table.stub_messages).chain([&table.kernel_device]);
    let marks: Vec<_> = all.map(String::as_str).collect();
    let data = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(marks.iter().chain(&NAME_STARTS).map(|text| text.as_bytes()).chain([fatbin::CONTAINER_START]))
        .expect("a dozen short patterns fit an automaton");
    Searchers { marks, data }
});

impl Scanner for Marks {
    /// Stops at a fatbin container.
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        if !region.has_data {
            return None;
        }
        for found in SEARCHERS.data.find_iter(bytes) {
            let rest = &bytes[found.start()..];
            if rest.starts_with(fatbin::CONTAINER_START) {
                return Some(found.start());
            }
            if let Some(mark) = SEARCHERS.marks.get(found.pattern().as_usize()) {
                self.marks.insert(mark);
            }
            if let Some(name) = name_string(rest)
                && self.name_strings.len() < MOST_NAMES
            {
                let at = offset + found.start() as u64;
                self.name_strings.entry(name).or_insert([at; 2])[1] = at;
            }
        }
        None
    }

    fn read_claimed(&mut self, window: &mut Window, start: u64) -> ReadResult<u64> {
        self.objects.read(window, start)
    }
}

impl Marks {
    pub fn new(limits: &Limits, file_size: u64) -> Self {
        Self {
            marks: BTreeSet::new(),
            name_strings: BTreeMap::new(),
            objects: Collector::new(limits, file_size),
        }
    }

    /// In place of a pass over the file, finds the runnable device code by its section.
    pub fn hop_to_device_code(&mut self, elf: &Elf, source: &dyn Source) -> ReadResult<()> {
        self.objects.hop_through(source, section_named(elf.sections.as_deref(), RUNNABLE_SECTION))
    }

    /// A bare name in the string table is none that code opens: patchelf leaves one there when it renames.
    pub(super) fn take_name_strings(&mut self, elf: &Elf) -> BTreeMap<NameString, u64> {
        let place = |(name, offsets): (NameString, [u64; 2])| {
            let offset =
                offsets.into_iter().find(|offset| name.versioned || !elf.string_table.contains(offset))?;
            Some((name, offset))
        };
        std::mem::take(&mut self.name_strings).into_iter().filter_map(place).collect()
    }

    fn holds(&self, mark: &str) -> bool {
        self.marks.contains(mark)
    }

    pub(super) fn holds_runtime(&self) -> bool {
        TABLE.marks.static_runtime.iter().all(|mark| self.holds(mark))
    }

    pub(super) fn holds_stub_message(&self) -> bool {
        TABLE.marks.stub_messages.iter().any(|mark| self.holds(mark))
    }

    pub(super) fn names_kernel_device(&self) -> bool {
        self.holds(&TABLE.marks.kernel_device)
    }

    /// The runtime's major, by the driver functions that it names.
    pub(super) fn runtime_major(&self) -> Option<Version> {
        let entry = TABLE.marks.static_majors.iter().find(|entry| self.holds(&entry.mark))?;
        Some(Version { major: entry.major, minor: None })
    }
}

/// A bare name counts only with its closing NUL: without one it is prose.
fn name_string(bytes: &[u8]) -> Option<NameString> {
    let is_name_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let (stem, rest) = bytes.split_at(bytes.iter().take(64).take_while(is_name_part).count());
    let versioned = match rest.strip_prefix(b".so")? {
        [0, ..] => false,
        [b'.', b'0'..=b'9' | b'%' | b'{', ..] => true,
        _ => return None,
    };
    let stem = str::from_utf8(stem).ok()?;
    libraries::by_stem(stem).map(|_| NameString { stem: stem.into(), versioned })
}
