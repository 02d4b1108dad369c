//! The notes that say which x86-64 levels the code needs and uses, and which libraries it opens.

use object::read::elf::{FileHeader, NoteIterator};
use object::{Endianness, elf};
use serde::Deserialize;

use super::image::MappedElf;
use crate::support::ReadResult;

const MOST_SEGMENTS: usize = 8;

/// Each is the highest level, from 1 for the baseline to 4.
#[derive(Clone, Copy, Default, Hash)]
pub struct CpuLevels {
    pub needed: Option<u32>,
    pub used: Option<u32>,
}

pub fn cpu_levels<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> ReadResult<CpuLevels> {
    const ISA_NEEDED: u32 = 0xc000_8002;
    const ISA_USED: u32 = 0xc001_0002;
    const ALIGNMENT: u64 = 8;
    let (endian, mut levels) = (image.endian, CpuLevels::default());
    if image.header.e_machine(endian) != elf::EM_X86_64 || !image.header.is_type_64() {
        return Ok(levels);
    }
    let notes = image
        .segments
        .iter()
        .filter(|segment| segment.kind == elf::PT_NOTE && segment.alignment == ALIGNMENT);
    for segment in notes.take(MOST_SEGMENTS) {
        let bytes = image.read_some(segment.address, segment.file_size.min(4096))?;
        let Ok(notes) = NoteIterator::<elf::FileHeader64<Endianness>>::new(endian, ALIGNMENT, &bytes) else {
            continue;
        };
        let lists = notes.map_while(Result::ok).filter_map(|note| note.gnu_properties(endian));
        for property in lists.flat_map(|list| list.map_while(Result::ok)) {
            let level = property.data_u32(endian).ok().and_then(u32::checked_ilog2).map(|bit| bit + 1);
            match property.pr_type().0 {
                ISA_NEEDED => levels.needed = level,
                ISA_USED => levels.used = level,
                _ => {}
            }
        }
    }
    Ok(levels)
}

/// An entry of the note in which a file declares what it opens at run time (UAPI.12).
#[derive(Clone, Deserialize)]
pub struct DlopenNote {
    /// Any one of these will do.
    pub soname: Vec<String>,
    pub feature: Option<String>,
    #[serde(default)]
    pub priority: Priority,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Required,
    #[default]
    Recommended,
    Suggested,
}

/// The loader never reads the note, so one that is not valid declares nothing.
pub fn dlopen_notes<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> ReadResult<Vec<DlopenNote>> {
    const TYPE: u32 = 0x407c_0c0a;
    const LARGEST: u64 = 64 << 10;
    let mut all = Vec::new();
    for segment in image.segments.iter().filter(|segment| segment.kind == elf::PT_NOTE).take(MOST_SEGMENTS) {
        let bytes = image.read_some(segment.address, segment.file_size.min(LARGEST))?;
        let notes =
            NoteIterator::<elf::FileHeader64<Endianness>>::new(image.endian, segment.alignment, &bytes);
        for note in notes.into_iter().flat_map(|notes| notes.map_while(Result::ok)) {
            if note.name() == b"FDO" && note.n_type(image.endian).0 == TYPE {
                let text = note.desc().split(|byte| *byte == 0).next().unwrap_or_default();
                all.extend(serde_json::from_slice::<Vec<DlopenNote>>(text).unwrap_or_default());
            }
        }
    }
    Ok(all)
}
