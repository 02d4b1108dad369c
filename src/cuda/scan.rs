//! The one pass over a file's bytes: strings, the runtime's version getter, and fatbin headers.

use std::collections::BTreeSet;
use std::io;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem::Finder;

use super::libraries::{self, TABLE};
use super::{Version, fatbin};
use crate::source::{Source, Window};

/// Longer than anything searched for, so that nothing hides across two windows.
const OVERLAP: usize = 128;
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
    x86_64_versions: BTreeSet<u32>,
    aarch64_versions: BTreeSet<u32>,
    pub(super) name_strings: BTreeSet<NameString>,
    pub(super) images: Vec<fatbin::Image>,
}

struct Searchers {
    marks: Vec<&'static str>,
    strings: AhoCorasick,
    container: Finder<'static>,
    x86_64_getter: Finder<'static>,
    aarch64_getter: Finder<'static>,
}

static SEARCHERS: LazyLock<Searchers> = LazyLock::new(|| {
    let table = &TABLE.marks;
    let majors = table.static_majors.iter().map(|entry| &entry.mark);
    let all =
        table.static_runtime.iter().chain(majors).chain(&table.stub_messages).chain([&table.kernel_device]);
    let marks: Vec<_> = all.map(String::as_str).collect();
    let strings = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(marks.iter().chain(&NAME_STARTS))
        .expect("a dozen short patterns fit an automaton");
    Searchers {
        marks,
        strings,
        container: Finder::new(fatbin::CONTAINER_START),
        x86_64_getter: Finder::new(X86_64_GETTER),
        aarch64_getter: Finder::new(AARCH64_GETTER),
    }
});

pub fn scan(source: &dyn Source) -> io::Result<Scan> {
    let mut scan = Scan::default();
    let mut window = Window::new(source);
    let mut position = 0;
    while position < source.size() {
        let bytes = window.at(position, 2 * OVERLAP)?;
        let is_last = position + bytes.len() as u64 == source.size();
        let settled = if is_last { bytes.len() } else { bytes.len() - OVERLAP };
        let container = SEARCHERS.container.find(bytes);
        let end = container.unwrap_or(settled);
        scan.search(&bytes[..bytes.len().min(end + OVERLAP)]);
        position += end as u64;
        if container.is_some() {
            position = fatbin::index_container(&mut window, position, source.size(), &mut scan.images)?;
        }
    }
    Ok(scan)
}

impl Scan {
    fn search(&mut self, bytes: &[u8]) {
        let searchers = &*SEARCHERS;
        for found in searchers.strings.find_iter(bytes) {
            self.marks.extend(searchers.marks.get(found.pattern().as_usize()));
            if let Some(name) =
                name_string(&bytes[found.start()..]).filter(|_| self.name_strings.len() < 1024)
            {
                self.name_strings.insert(name);
            }
        }
        // Other getters have the same shape, but return no multiple of ten in this range.
        let is_version = |value: &u32| (9000..20_000).contains(value) && value.is_multiple_of(10);
        let after = |start: usize, prefix: &[u8]| &bytes[start + prefix.len()..];
        let x86_64 =
            searchers.x86_64_getter.find_iter(bytes).filter_map(|at| match after(at, X86_64_GETTER) {
                [_, 0xc7, 0x07, rest @ ..] => rest.first_chunk().copied().map(u32::from_le_bytes),
                _ => None,
            });
        self.x86_64_versions.extend(x86_64.filter(is_version));
        let aarch64 = searchers.aarch64_getter.find_iter(bytes).filter_map(|at| {
            let (word, rest) = after(at, AARCH64_GETTER).split_first_chunk()?;
            let word = u32::from_le_bytes(*word);
            (word & 0xffe0_001f == 0x5280_0002 && rest.starts_with(AARCH64_GETTER_END))
                .then_some(word >> 5 & 0xffff)
        });
        self.aarch64_versions.extend(aarch64.filter(is_version));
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

    pub(super) fn runtime_version(&self, machine: &str) -> Option<Version> {
        let getters = if machine == "aarch64" { &self.aarch64_versions } else { &self.x86_64_versions };
        match getters.first().filter(|_| getters.len() == 1) {
            Some(value) => Some(Version { major: value / 1000, minor: Some(value % 1000 / 10) }),
            None => (TABLE.marks.static_majors.iter())
                .find(|entry| self.holds(&entry.mark))
                .map(|entry| Version { major: entry.major, minor: None }),
        }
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
