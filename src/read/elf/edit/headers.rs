//! The headers of a file that must be rebuilt, and whether they describe it well enough for that.

use std::ops::Range;

use object::Endianness;
use object::elf;
use object::read::elf::FileHeader;
use object::write::elf::{FileHeaderLayout, ProgramHeader, SectionHeader};

use crate::read::elf::image::text;

/// Keeps every sum of addresses far from overflowing.
const LARGEST_NUMBER: u64 = 1 << 48;
/// The largest page size in use.
pub const PAGE: u64 = 64 << 10;

#[derive(Clone)]
pub struct Headers {
    pub file: FileHeaderLayout,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<EditedSection>,
    pub program_header_size: u64,
    /// The file is a program that is not position-independent.
    pub has_fixed_addresses: bool,
}

#[derive(Clone)]
pub struct EditedSection {
    pub name: String,
    pub header: SectionHeader,
}

impl EditedSection {
    pub fn is_mapped(&self) -> bool {
        self.header.sh_flags.0 & elf::SHF_ALLOC.0 != 0
    }

    /// Empty for a section that takes no room in the file.
    pub fn bytes(&self) -> Range<u64> {
        let SectionHeader { sh_type, sh_offset, sh_size, .. } = self.header;
        sh_offset..sh_offset + if sh_type == elf::SHT_NOBITS { 0 } else { sh_size }
    }

    pub fn lies_in(&self, segment: &ProgramHeader) -> bool {
        let addresses = segment.p_vaddr..segment.p_vaddr + segment.p_memsz;
        self.is_mapped() && self.header.sh_size > 0 && addresses.contains(&self.header.sh_addr)
    }
}

pub fn bytes_of(segment: &ProgramHeader) -> Range<u64> {
    segment.p_offset..segment.p_offset + segment.p_filesz
}

impl Headers {
    pub fn read<H: FileHeader<Endian = Endianness>>(
        header: &H,
        endian: Endianness,
        file: &[u8],
    ) -> Result<Self, &'static str> {
        let parse = || -> object::read::Result<_> {
            let table = header.sections(endian, file)?;
            let section = |raw| EditedSection {
                name: table
                    .section_name(endian, raw)
                    .map(|name| text(&name[..name.len().min(64)]))
                    .unwrap_or_default(),
                header: SectionHeader::from_raw(endian, raw),
            };
            let segments = header.program_headers(endian, file)?.iter();
            Ok(Self {
                file: FileHeaderLayout::from_raw(endian, header, file)?,
                segments: segments.map(|raw| ProgramHeader::from_raw(endian, raw)).collect(),
                sections: table.iter().map(section).collect(),
                program_header_size: size_of::<H::ProgramHeader>() as u64,
                has_fixed_addresses: header.e_type(endian) == elf::ET_EXEC,
            })
        };
        let headers = parse().ok().filter(|headers| !headers.sections.is_empty());
        let headers = headers.ok_or("it has no section headers")?;
        if !headers.are_in_bounds(file.len() as u64) || !headers.agree() {
            return Err("its section headers do not fit its segments");
        }
        let table_end =
            headers.file.e_shoff + (headers.sections.len() * size_of::<H::SectionHeader>()) as u64;
        let rest = file.get(headers.end_of_content().max(table_end) as usize..).unwrap_or_default();
        match rest.iter().any(|byte| *byte != 0) {
            true => Err("it has data after its last section, which would be lost"),
            false => Ok(headers),
        }
    }

    fn are_in_bounds(&self, size: u64) -> bool {
        // Beyond this, counts and indexes take another form.
        const MOST_HEADERS: usize = 0xff00;
        let is_alignment = |number: u64| number == 0 || (number.is_power_of_two() && number <= 1 << 30);
        let is_sound_segment = |segment: &ProgramHeader| {
            is_alignment(segment.p_align)
                && segment.p_vaddr.max(segment.p_memsz).max(segment.p_offset) < LARGEST_NUMBER
                && (segment.p_filesz == 0 || segment.p_offset.saturating_add(segment.p_filesz) <= size)
        };
        let is_sound_section = |section: &EditedSection| {
            let header = &section.header;
            is_alignment(header.sh_addralign)
                && (section.is_mapped() || header.sh_addralign <= PAGE)
                && header.sh_addr.max(header.sh_size).max(header.sh_offset) < LARGEST_NUMBER
                && (header.sh_type == elf::SHT_NOBITS || section.bytes().end <= size)
        };
        self.segments.len().max(self.sections.len()) < MOST_HEADERS
            && self.segments.iter().all(is_sound_segment)
            && self.sections.iter().all(is_sound_section)
    }

    /// Each mapped section lies where a load segment puts its address.
    fn agree(&self) -> bool {
        let mut mapped = self.sections.iter().filter(|each| each.is_mapped() && !each.bytes().is_empty());
        mapped.all(|section| {
            self.loads().any(|load| {
                section.lies_in(load)
                    && section.header.sh_addr - load.p_vaddr + load.p_offset == section.header.sh_offset
            })
        })
    }

    pub fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == elf::PT_LOAD)
    }

    /// The file offset up to which the loader maps bytes.
    pub fn end_of_loads(&self) -> u64 {
        self.loads().filter(|load| load.p_filesz > 0).map(|load| bytes_of(load).end).max().unwrap_or(0)
    }

    /// The file offset where the last segment or section ends.
    pub fn end_of_content(&self) -> u64 {
        let ranges = self.sections.iter().map(EditedSection::bytes).chain(self.segments.iter().map(bytes_of));
        ranges.filter(|bytes| !bytes.is_empty()).map(|bytes| bytes.end).max().unwrap_or(0)
    }

    /// Where the program headers would lie, if there were so many.
    pub fn program_header_table(&self, count: usize) -> Range<u64> {
        self.file.e_phoff..self.file.e_phoff + count as u64 * self.program_header_size
    }
}
