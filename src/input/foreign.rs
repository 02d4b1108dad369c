//! Names what a file is when it is not what its name promises.

use goblin::Hint;

use crate::support::error::ReadResult;
use crate::support::source::Source;

/// A phrase that follows "it is".
pub fn describe(source: &dyn Source) -> ReadResult<&'static str> {
    let head = source.read_up_to(0, 512)?;
    let text = String::from_utf8_lossy(&head).trim_start_matches('\u{feff}').trim_start().to_lowercase();
    let is_text = !head.contains(&0);
    Ok(match head.first_chunk().and_then(|bytes| goblin::peek_bytes(bytes).ok()) {
        _ if head.is_empty() => "an empty file",
        Some(Hint::Elf(_)) => "an ELF file",
        Some(Hint::Archive) => "a static archive",
        Some(Hint::PE) if !is_text => "a Windows PE file",
        Some(Hint::Mach(_) | Hint::MachFat(_)) => "a macOS Mach-O file",
        _ if text.starts_with("version https://git-lfs") => "a Git LFS pointer (run `git lfs pull`)",
        _ if text.starts_with("<!doctype html") || text.contains("<html") => {
            "an HTML page, perhaps from a failed download"
        }
        _ if head.starts_with(&[0x1f, 0x8b]) => "a gzip file",
        _ if is_text && source.size() < 256 && text.contains(".so") && !text.trim_end().contains(' ') => {
            "text that names another file, as a flattened symlink does"
        }
        _ if is_text => "text",
        _ => "data in an unknown format",
    })
}

pub fn is_tar(source: &dyn Source) -> ReadResult<bool> {
    Ok(source.read_up_to(0, 2)? != b"PK" && source.read_up_to(257, 5)? == b"ustar")
}

/// Goes by content, since a wheel's name is often too long for a tar header.
pub fn tar_holds_zip(source: &dyn Source) -> ReadResult<bool> {
    const BLOCK: u64 = 512;
    let mut header = 0u64;
    loop {
        let digits = source.read_up_to(header.saturating_add(124), 11)?;
        let Ok(size) = u64::from_str_radix(String::from_utf8_lossy(&digits).trim(), 8) else {
            return Ok(false);
        };
        if size > 0 && source.read_up_to(header + BLOCK, 4)? == b"PK\x03\x04" {
            return Ok(true);
        }
        header += BLOCK + size.next_multiple_of(BLOCK);
    }
}
