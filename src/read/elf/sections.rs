//! Section headers. The loader never reads them, so garbage here is no error: they are just unknown.

use std::ops::Range;

use foldhash::HashSet;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};

use super::image::{MappedElf, records, string_at, text, truncated};
use crate::support::ReadResult;

pub struct Section {
    pub name: String,
    pub bytes: Range<u64>,
    /// SHT_NOBITS: it takes no room in the file.
    pub is_placeholder: bool,
    /// How many symbols it holds, if it is the dynamic symbol table.
    pub(super) dynamic_symbols: u64,
    is_symbol_table: bool,
    link: u32,
}

const NAMES_SIZE: u64 = 4 << 20;
const NAME_LENGTH: usize = 64;

/// Its offset and size.
pub(super) fn header_table<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> (u64, u64) {
    let count = u64::from(image.header.e_shnum(image.endian));
    (image.header.e_shoff(image.endian).into(), count * size_of::<H::SectionHeader>() as u64)
}

pub(super) fn read<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
) -> ReadResult<Option<Vec<Section>>> {
    let (header, endian) = (&image.header, image.endian);
    let (offset, size) = header_table(image);
    let table = image.source.read_up_to(offset, size)?;
    if (table.len() as u64) < size && is_plausible(image) {
        return Err(truncated("or before its section headers"));
    }
    let headers = records::<H::SectionHeader>(&table);
    let bytes_of = |section: &H::SectionHeader| {
        let start: u64 = section.sh_offset(endian).into();
        start..start.saturating_add(section.sh_size(endian).into())
    };
    let is_whole = offset != 0 && table.len() as u64 == size;
    let names = headers.get(usize::from(header.e_shstrndx(endian).0));
    let Some(names) =
        names.filter(|names| is_whole && names.sh_type(endian) == elf::SHT_STRTAB).map(bytes_of)
    else {
        return Ok(None);
    };
    let names = image.source.read_up_to(names.start, (names.end - names.start).min(NAMES_SIZE))?;
    let name_at = |offset: usize| string_at(names.get(offset..names.len().min(offset + NAME_LENGTH))?, 0);
    let sections = headers.iter().map(|section| Section {
        name: name_at(section.sh_name(endian) as usize).map(text).unwrap_or_default(),
        bytes: bytes_of(section),
        is_placeholder: section.sh_type(endian) == elf::SHT_NOBITS,
        dynamic_symbols: match section.sh_type(endian) {
            elf::SHT_DYNSYM => section.sh_size(endian).into() / size_of::<H::Sym>() as u64,
            _ => 0,
        },
        is_symbol_table: section.sh_type(endian) == elf::SHT_SYMTAB,
        link: section.sh_link(endian),
    });
    Ok((!names.is_empty()).then(|| sections.collect()))
}

/// Whether the header describes section headers as a linker would.
/// If those are then missing, the file was cut short.
fn is_plausible<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> bool {
    const MOST_LOST: u64 = 16;
    let (header, endian) = (&image.header, image.endian);
    let (offset, count): (u64, _) = (header.e_shoff(endian).into(), header.e_shnum(endian));
    let is_near = (size_of::<H>() as u64..image.source.size().saturating_mul(MOST_LOST)).contains(&offset);
    let has_names = (1..count).contains(&header.e_shstrndx(endian).0) && count < 0xff00;
    is_near
        && has_names
        && offset.is_multiple_of(4)
        && usize::from(header.e_shentsize(endian)) == size_of::<H::SectionHeader>()
}

/// The `sought` names that `.symtab` defines.
pub(super) fn private_symbols<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    sections: Option<&[Section]>,
    sought: &[String],
) -> ReadResult<Vec<String>> {
    let sections = sections.filter(|_| !sought.is_empty()).unwrap_or_default();
    let Some(table) = sections.iter().find(|section| section.is_symbol_table) else { return Ok(Vec::new()) };
    let Some(strings) = sections.get(table.link as usize) else { return Ok(Vec::new()) };
    let read = |Section { bytes, .. }: &Section| {
        image.source.read_up_to(bytes.start, (bytes.end - bytes.start).min(image.limits.table_size))
    };
    let (symbols, strings) = (read(table)?, read(strings)?);
    let longest = sought.iter().map(String::len).max().unwrap_or(0);
    let mut unseen = HashSet::from_iter(sought.iter().map(String::as_bytes));
    let defined = records::<H::Sym>(&symbols).iter().filter(|symbol| !symbol.is_undefined(image.endian));
    let names = defined.filter_map(|symbol| {
        let rest = strings.get(symbol.st_name(image.endian) as usize..)?;
        string_at(&rest[..rest.len().min(longest + 1)], 0)
    });
    Ok(names.filter(|name| unseen.remove(name)).map(text).collect())
}
