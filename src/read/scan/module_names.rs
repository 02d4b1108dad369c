//! The names of modules and their members among an extension module's strings.

use super::content::File;
use super::pass::{Piece, Scanner};

struct AnyPiece<'a> {
    is_wanted: &'a dyn Fn(&[u8]) -> bool,
    is_found: bool,
}

impl Scanner for AnyPiece<'_> {
    fn search(&mut self, Piece { bytes, .. }: Piece) -> Option<usize> {
        self.is_found = self.is_found || (self.is_wanted)(bytes);
        None
    }
}

impl File {
    fn has_in_constants(&self, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        let mut scanner = AnyPiece { is_wanted, is_found: false };
        self.search_constants(&mut [&mut scanner]);
        scanner.is_found
    }

    /// Rust's strings have no terminator, so a part of one counts.
    pub fn has_text(&self, text: &str) -> bool {
        self.has_in_constants(&|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    /// Whether a string is a module of a project, as `PyQt5.sip` is of pyqt5-sip and `_cffi_backend` of cffi.
    pub fn names_module_of(&self, project: &str) -> bool {
        let is_separator = |byte: &u8| matches!(byte, b'.' | b'_');
        let is_same = |(own, wanted): (&u8, u8)| {
            own.to_ascii_lowercase() == wanted || (wanted == b'-' && is_separator(own))
        };
        let is_module = |text: &[u8]| {
            let name = text.strip_prefix(b"_").unwrap_or(text);
            let Some((start, rest)) = name.split_at_checked(project.len()) else { return false };
            let is_private_part = name.len() < text.len() && rest.first().is_some_and(is_separator);
            start.iter().zip(project.bytes()).all(is_same)
                && (rest.is_empty() || rest.starts_with(b".") || is_private_part)
        };
        self.elf.is_python_extension
            && self.has_in_constants(&|bytes| bytes.split(|byte| *byte == 0).any(is_module))
    }
}
