//! The names of modules among an extension module's strings.

use super::content::File;
use super::pass::{Piece, Scanner};

struct AnyString<'a> {
    is_wanted: &'a dyn Fn(&[u8]) -> bool,
    is_found: bool,
}

impl Scanner for AnyString<'_> {
    fn search(&mut self, Piece { bytes, .. }: Piece) -> Option<usize> {
        self.is_found |= bytes.split(|byte| *byte == 0).any(self.is_wanted);
        None
    }
}

impl File {
    fn has_string(&self, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        let mut scanner = AnyString { is_wanted, is_found: false };
        self.search_constants(&mut [&mut scanner]);
        scanner.is_found
    }

    /// Rust's strings have no terminator, so a part of one counts.
    pub fn names_submodule(&self, name: &str) -> bool {
        let dotted = format!(".{name}");
        let finder = memchr::memmem::Finder::new(&dotted);
        self.has_string(&|text| text == name.as_bytes() || finder.find(text).is_some())
    }

    /// Whether the module may import one that has a project's name. Cython packs its strings.
    pub fn may_import(&self, project: &str) -> bool {
        let is_same = |(own, wanted): (&u8, u8)| {
            own.to_ascii_lowercase() == wanted || (wanted == b'-' && matches!(own, b'.' | b'_'))
        };
        let is_project =
            |text: &[u8]| text.len() == project.len() && text.iter().zip(project.bytes()).all(is_same);
        self.elf.is_python_extension && (self.is_cythons() || self.has_string(&is_project))
    }
}
