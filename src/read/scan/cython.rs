//! The extension modules that a Cython module cimports, and so imports as it starts.

use std::collections::BTreeSet;

use super::content::File;
use super::pass::{Piece, Scanner};

const VERSION_MARK: &str = "_cython_3_";
/// From Cython 3.2 on, Python's strings lie in one packed table, so that only a cimport leaves a module's
/// name as a C string. Before, an import inside a function does too.
const FIRST_MINOR: u32 = 2;

struct Cimports<'a> {
    is_wanted: &'a dyn Fn(&str) -> bool,
    minor: Option<u32>,
    names: BTreeSet<String>,
}

impl Scanner for Cimports<'_> {
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        let mut start = (offset == region.bytes.start).then_some(0);
        for end in memchr::memchr_iter(0, bytes) {
            let whole = start.replace(end + 1).filter(|start| *start < end);
            let Some(text) = whole.and_then(|start| str::from_utf8(&bytes[start..end]).ok()) else {
                continue;
            };
            if let Some(version) = text.strip_prefix(VERSION_MARK) {
                self.minor = version.split('_').next().and_then(|minor| minor.parse().ok());
            } else if text.contains('.') && (self.is_wanted)(text) {
                self.names.insert(text.into());
            }
        }
        None
    }
}

impl File {
    /// Cython adds its own frames to tracebacks, which few other modules do.
    pub fn is_cythons(&self) -> bool {
        self.elf.is_python_extension && self.elf.imports("PyTraceBack_Here")
    }

    /// Those of the dotted names that `is_wanted` takes. Empty where the file does not show its cimports.
    pub fn cimports(&self, is_wanted: &dyn Fn(&str) -> bool) -> BTreeSet<String> {
        let mut found = Cimports { is_wanted, minor: None, names: BTreeSet::new() };
        if self.is_cythons() {
            self.search_constants(&mut [&mut found]);
        }
        if found.minor >= Some(FIRST_MINOR) { found.names } else { BTreeSet::new() }
    }
}
