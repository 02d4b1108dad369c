//! Edits that move nothing: a few bytes of the string table, the dynamic section and the headers.

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::FileHeader;

use super::patch::Patch;
use super::tables::DynamicTables;
use super::wanted::Wanted;
use crate::read::elf::file::is_64_bit;
use crate::read::elf::image::MappedElf;
use crate::read::elf::linkage::Linkage;
use crate::support::{Limits, ReadResult, Source};

/// In the order of their offsets. `None` where the file has no room.
pub fn patches(
    source: &dyn Source,
    limits: &Limits,
    before: &Linkage,
    after: &Linkage,
) -> ReadResult<Option<Vec<Patch>>> {
    let wanted = Wanted { before, after };
    match is_64_bit(source)? {
        true => of_class(&MappedElf::<FileHeader64<Endianness>>::open(source, limits)?, &wanted),
        false => of_class(&MappedElf::<FileHeader32<Endianness>>::open(source, limits)?, &wanted),
    }
}

fn of_class<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    wanted: &Wanted,
) -> ReadResult<Option<Vec<Patch>>> {
    let tables = DynamicTables::edited(image, wanted)?;
    let of_stack = if wanted.clears_stack() { stack_patches(image)? } else { Some(Vec::new()) };
    let Some(of_stack) = of_stack.filter(|_| !tables.have_grown()) else { return Ok(None) };
    let mut patches = tables.patches(image)?;
    patches.extend(of_stack);
    patches.sort_by_key(|patch| patch.offset);
    Ok(Some(patches))
}

fn stack_patches<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> ReadResult<Option<Vec<Patch>>> {
    let flags = if image.header.is_type_64() { 4 } else { 24 };
    let lowest_byte = flags + if image.header.is_little_endian() { 0 } else { 3 };
    let mut patches = Vec::new();
    for (place, _) in
        image.segments.iter().enumerate().filter(|(_, segment)| segment.kind == elf::PT_GNU_STACK)
    {
        let offset = image.header.e_phoff(image.endian).into()
            + (place * size_of::<H::ProgramHeader>() + lowest_byte) as u64;
        let bytes =
            image.source.read_up_to(offset, 1)?.iter().map(|byte| byte & !(elf::PF_X.0 as u8)).collect();
        patches.push(Patch { offset, bytes });
    }
    Ok((!patches.is_empty()).then_some(patches))
}
