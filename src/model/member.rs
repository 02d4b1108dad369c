//! What one entry of a package holds.

use crate::elf::Elf;
use crate::input::file_type::{self, FileType};
use crate::input::{ELF_MAGIC, Entry};
use crate::scan::cuda::Cuda;
use crate::scan::{Conduct, Script, read_elf, read_script, read_tables};
use crate::support::error::ReadResult;
use crate::support::library_name::is_library_path;
use crate::support::limits::Limits;
use crate::support::pattern::folder_of;

/// Told a package's name, the bytes done and the bytes in all.
pub type Progress<'a> = dyn Fn(&str, u64, u64) + Sync + 'a;

#[derive(Default)]
pub struct File {
    pub path: String,
    pub installed: String,
    /// The size and the checksum, which a file on disk has only where its size does not tell it apart.
    pub fingerprint: (u64, Option<u32>),
    pub elf: Elf,
    pub cuda: Cuda,
    pub conduct: Conduct,
}

impl File {
    /// The installed folder, which is its `$ORIGIN`.
    pub fn folder(&self) -> &str {
        folder_of(&self.installed)
    }
}

pub(super) enum Content {
    Elf(Box<File>),
    NonElf(FileType),
    Script(Script),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Whole,
    /// The ELF tables, with no search of the other bytes and no Python member.
    Tables,
    /// The same, and the headers of the device code.
    Targets,
}

pub struct Reading<'a> {
    pub depth: Depth,
    pub limits: &'a Limits,
    /// Symbols to look for beyond the exports.
    pub sought: &'a [String],
    pub progress: &'a Progress<'a>,
}

pub(super) fn read_entry(entry: &Entry, reading: &Reading) -> ReadResult<Option<Content>> {
    let source = entry.open()?;
    if source.read_up_to(0, 4)? == ELF_MAGIC {
        let (elf, cuda, conduct) = match reading.depth {
            Depth::Whole => read_elf(&*source, &entry.path, reading.limits, reading.sought)?,
            depth => read_tables(&*source, &entry.path, reading.limits, depth == Depth::Targets)?,
        };
        let (path, installed) = (entry.path.clone(), entry.installed.clone());
        let file = File { path, installed, fingerprint: (entry.size, entry.checksum()), elf, cuda, conduct };
        return Ok(Some(Content::Elf(Box::new(file))));
    }
    if entry.path.ends_with(".py") {
        return Ok(read_script(&*source)?.map(Content::Script));
    }
    if !is_library_path(&entry.path) {
        return Ok(None);
    }
    // It may be an ELF file whose magic was corrupted.
    source.verify()?;
    Ok(Some(Content::NonElf(file_type::describe(&*source)?)))
}
