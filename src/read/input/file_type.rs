//! Names what a file is when it is not what its name promises.

use crate::support::{ReadResult, Source};

/// Each prints as a phrase that follows "it is".
#[derive(Clone, Copy, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum FileType {
    #[strum(to_string = "an empty file")]
    Empty,
    #[strum(to_string = "an ELF file")]
    Elf,
    #[strum(to_string = "a static archive")]
    StaticArchive,
    #[strum(to_string = "a Windows PE file")]
    Windows,
    #[strum(to_string = "a macOS Mach-O file")]
    MacOs,
    #[strum(to_string = "a Git LFS pointer (run `git lfs pull`)")]
    LfsPointer,
    #[strum(to_string = "an HTML page, perhaps from a failed download")]
    Html,
    #[strum(to_string = "a gzip file")]
    Gzip,
    #[strum(to_string = "text that names another file, as a flattened symlink does")]
    FlattenedLink,
    #[strum(to_string = "text")]
    Text,
    #[strum(to_string = "data in an unknown format")]
    Unknown,
}

pub fn describe(source: &dyn Source) -> ReadResult<FileType> {
    let head = source.read_up_to(0, 512)?;
    let text = String::from_utf8_lossy(&head).trim_start_matches('\u{feff}').trim_start().to_lowercase();
    let is_text = !head.contains(&0);
    Ok(match head[..] {
        [] => FileType::Empty,
        [0x7f, b'E', b'L', b'F', ..] => FileType::Elf,
        _ if head.starts_with(b"!<arch>\n") => FileType::StaticArchive,
        [b'M', b'Z', ..] if !is_text => FileType::Windows,
        // In either byte order, or for several machines.
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]
        | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..]
        | [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => FileType::MacOs,
        _ if text.starts_with("version https://git-lfs") => FileType::LfsPointer,
        _ if text.starts_with("<!doctype html") || text.contains("<html") => FileType::Html,
        [0x1f, 0x8b, ..] => FileType::Gzip,
        _ if is_text && source.size() < 256 && text.contains(".so") && !text.trim_end().contains(' ') => {
            FileType::FlattenedLink
        }
        _ if is_text => FileType::Text,
        _ => FileType::Unknown,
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

/// False for a file that plainly is no archive.
pub fn may_be_archive(source: &dyn Source) -> ReadResult<bool> {
    let is_plain = [FileType::Empty, FileType::Text, FileType::LfsPointer, FileType::Html, FileType::Elf];
    Ok(source.read_up_to(0, 2)? == b"PK" || !is_plain.contains(&describe(source)?))
}
