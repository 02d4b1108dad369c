//! Finds the strings that tell what a file holds, and the headers of its fatbins.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::device_code::{RUNNABLE_SECTION, section_named};
use super::fatbin;
use super::libraries::TABLE;
use super::objects::ObjectCollector;
use super::version::Version;
use crate::read::elf::Elf;
use crate::read::scan::pass::{Piece, Scanner};
use crate::support::{Limits, ReadResult, Source, Window};

pub struct Marks {
    marks: BTreeSet<&'static str>,
    pub(super) objects: ObjectCollector,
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
        .build(marks.iter().map(|text| text.as_bytes()).chain([fatbin::CONTAINER_START]))
        .expect("a dozen short patterns fit an automaton");
    Searchers { marks, data }
});

impl Scanner for Marks {
    /// Stops at a fatbin container.
    fn search(&mut self, Piece { bytes, region, .. }: Piece) -> Option<usize> {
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
        }
        None
    }

    fn read_claimed(&mut self, window: &mut Window, start: u64) -> ReadResult<u64> {
        self.objects.read(window, start)
    }
}

impl Marks {
    pub fn new(limits: &Limits, file_size: u64) -> Self {
        Self { marks: BTreeSet::new(), objects: ObjectCollector::new(limits, file_size) }
    }

    /// In place of a pass over the file, finds the runnable device code by its section.
    pub fn hop_to_device_code(&mut self, elf: &Elf, source: &dyn Source) -> ReadResult<()> {
        self.objects.hop_through(source, section_named(elf.sections.as_deref(), RUNNABLE_SECTION))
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
