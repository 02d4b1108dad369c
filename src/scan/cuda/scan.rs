//! The one pass over a file's bytes: strings, the runtime's version getter, and fatbin headers.

use std::collections::BTreeSet;
use std::io;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem::Finder;

use super::libraries::{self, TABLE};
use super::{Version, fatbin};
use crate::elf::Region;
use crate::support::source::{Source, Window};

/// Longer than anything searched for, so that nothing hides across two windows.
const OVERLAP: usize = 128;
const MOST_NAMES: usize = 1024;
const NAME_STARTS: [&str; 3] = ["libcu", "libnv", "libnpp"];
/// `test rdi, rdi; je`, then a byte, `mov [rdi], imm32`.
const X86_64_GETTER: &[u8] = &[0x48, 0x85, 0xff, 0x74];
/// `mov x1, x0; cbz x0`, then `movz w2, imm16` and `AARCH64_GETTER_END`.
const AARCH64_GETTER: &[u8] = &[0xe1, 0x03, 0x00, 0xaa, 0xa0, 0x00, 0x00, 0xb4];
const AARCH64_GETTER_END: &[u8] = &[0x00, 0x00, 0x80, 0x52, 0x22, 0x00, 0x00, 0xb9, 0xc0, 0x03, 0x5f, 0xd6];

/// The name of an NVIDIA library, found as a string.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct NameString {
    pub stem: String,
    pub versioned: bool,
}

#[derive(Default)]
pub struct Scan {
    marks: BTreeSet<&'static str>,
    versions: BTreeSet<u32>,
    pub(super) name_strings: BTreeSet<NameString>,
    pub(super) images: Vec<fatbin::Image>,
}

struct Searchers {
    marks: Vec<&'static str>,
    data: AhoCorasick,
    x86_64_getter: Finder<'static>,
    aarch64_getter: Finder<'static>,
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
    Searchers {
        marks,
        data,
        x86_64_getter: Finder::new(X86_64_GETTER),
        aarch64_getter: Finder::new(AARCH64_GETTER),
    }
});

pub fn scan(source: &dyn Source, regions: &[Region]) -> io::Result<Scan> {
    let mut scan = Scan::default();
    let mut window = Window::new(source);
    let mut position = 0;
    for region in regions {
        position = position.max(region.bytes.start);
        while position < region.bytes.end {
            let left = region.bytes.end - position;
            let buffered = window.at(position, 2 * OVERLAP)?;
            let bytes = &buffered[..left.min(buffered.len() as u64) as usize];
            let settled = if bytes.len() as u64 == left { bytes.len() } else { bytes.len() - OVERLAP };
            let container = if region.has_data { scan.search_data(bytes) } else { None };
            let end = container.unwrap_or(settled);
            if let Some(machine) = &region.code_for {
                scan.search_code(&bytes[..bytes.len().min(end + OVERLAP)], machine);
            }
            position += end as u64;
            if container.is_some() {
                position = fatbin::index_container(&mut window, position, source.size(), &mut scan.images)?;
            }
        }
    }
    Ok(scan)
}

impl Scan {
    /// Stops at a fatbin container, and gives its offset.
    fn search_data(&mut self, bytes: &[u8]) -> Option<usize> {
        for found in SEARCHERS.data.find_iter(bytes) {
            let rest = &bytes[found.start()..];
            if rest.starts_with(fatbin::CONTAINER_START) {
                return Some(found.start());
            }
            self.marks.extend(SEARCHERS.marks.get(found.pattern().as_usize()));
            self.name_strings.extend(name_string(rest).filter(|_| self.name_strings.len() < MOST_NAMES));
        }
        None
    }

    fn search_code(&mut self, bytes: &[u8], machine: &str) {
        let (searcher, read): (_, ReadVersion) = match machine {
            "x86_64" => (&SEARCHERS.x86_64_getter, x86_64_version),
            "aarch64" => (&SEARCHERS.aarch64_getter, aarch64_version),
            _ => return,
        };
        let values = searcher.find_iter(bytes).filter_map(|at| read(&bytes[at + searcher.needle().len()..]));
        // Other getters have the same shape, but return no multiple of ten in this range.
        self.versions
            .extend(values.filter(|value| (9000..20_000).contains(value) && value.is_multiple_of(10)));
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

    pub(super) fn runtime_version(&self) -> Option<Version> {
        match self.versions.first().filter(|_| self.versions.len() == 1) {
            Some(value) => Some(Version { major: value / 1000, minor: Some(value % 1000 / 10) }),
            None => (TABLE.marks.static_majors.iter())
                .find(|entry| self.holds(&entry.mark))
                .map(|entry| Version { major: entry.major, minor: None }),
        }
    }
}

/// Reads the version from the code that follows a getter's first bytes.
type ReadVersion = fn(&[u8]) -> Option<u32>;

fn x86_64_version(after_prefix: &[u8]) -> Option<u32> {
    let [_, 0xc7, 0x07, rest @ ..] = after_prefix else { return None };
    rest.first_chunk().copied().map(u32::from_le_bytes)
}

fn aarch64_version(after_prefix: &[u8]) -> Option<u32> {
    let (word, rest) = after_prefix.split_first_chunk()?;
    let word = u32::from_le_bytes(*word);
    (word & 0xffe0_001f == 0x5280_0002 && rest.starts_with(AARCH64_GETTER_END)).then_some(word >> 5 & 0xffff)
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
