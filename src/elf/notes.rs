//! The GNU property note, where the toolchain records which x86-64 levels the code needs and uses.

use object::read::elf::{FileHeader, NoteIterator};
use object::{Endianness, elf};

use super::image::Image;
use crate::support::ReadResult;

/// Each is the highest level, from 1 for the baseline to 4.
#[derive(Clone, Copy, Default, Hash)]
pub struct CpuLevels {
    pub needed: Option<u32>,
    pub used: Option<u32>,
}

pub fn cpu_levels<H: FileHeader<Endian = Endianness>>(image: &Image<H>) -> ReadResult<CpuLevels> {
    const ISA_NEEDED: u32 = 0xc000_8002;
    const ISA_USED: u32 = 0xc001_0002;
    const ALIGNMENT: u64 = 8;
    const MOST_SEGMENTS: usize = 8;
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
