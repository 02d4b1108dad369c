//! Finds the runtime's version in the machine code of its getter.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::version::Version;
use crate::read::scan::pass::{Piece, Scanner};

/// `mov [rdi], imm32`, which is far rarer than the `test rdi, rdi; je` before it.
const X86_64_GETTER: &[u8] = &[0xc7, 0x07];
/// `mov x1, x0; cbz x0`, then `movz w2, imm16` and `AARCH64_GETTER_END`.
const AARCH64_GETTER: &[u8] = &[0xe1, 0x03, 0x00, 0xaa, 0xa0, 0x00, 0x00, 0xb4];
const AARCH64_GETTER_END: &[u8] = &[0x00, 0x00, 0x80, 0x52, 0x22, 0x00, 0x00, 0xb9, 0xc0, 0x03, 0x5f, 0xd6];

static X86_64: LazyLock<Finder> = LazyLock::new(|| Finder::new(X86_64_GETTER));
static AARCH64: LazyLock<Finder> = LazyLock::new(|| Finder::new(AARCH64_GETTER));

#[derive(Default)]
pub struct Getters(BTreeSet<u32>);

impl Scanner for Getters {
    fn search(&mut self, Piece { bytes, region, .. }: Piece) -> Option<usize> {
        let (finder, read): (&Finder, ReadVersion) = match region.code_for.as_deref()? {
            "x86_64" => (&X86_64, x86_64_version),
            "aarch64" => (&AARCH64, aarch64_version),
            _ => return None,
        };
        let values =
            finder.find_iter(bytes).filter_map(|at| read(&bytes[..at], &bytes[at + finder.needle().len()..]));
        // Other getters have the same shape, but return no multiple of ten in this range.
        self.0.extend(values.filter(|value| (9000..20_000).contains(value) && value.is_multiple_of(10)));
        None
    }
}

impl Getters {
    /// `None` where there is no getter, or two disagree.
    pub(super) fn version(&self) -> Option<Version> {
        self.0.first().copied().filter(|_| self.0.len() == 1).map(Version::from_api)
    }
}

/// Reads the version from the code before and after what was found.
type ReadVersion = fn(&[u8], &[u8]) -> Option<u32>;

fn x86_64_version(before: &[u8], after: &[u8]) -> Option<u32> {
    let [.., 0x48, 0x85, 0xff, 0x74, _] = before else { return None };
    after.first_chunk().copied().map(u32::from_le_bytes)
}

fn aarch64_version(_: &[u8], after: &[u8]) -> Option<u32> {
    let (word, rest) = after.split_first_chunk()?;
    let word = u32::from_le_bytes(*word);
    (word & 0xffe0_001f == 0x5280_0002 && rest.starts_with(AARCH64_GETTER_END)).then_some(word >> 5 & 0xffff)
}
