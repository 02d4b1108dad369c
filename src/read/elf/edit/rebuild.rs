//! Edits for which a table must grow. Every loaded byte that is not a table stays as and where it was.

use std::io::Write;
use std::ops::Range;

use object::Endianness;
use object::elf::{self, DynamicTag, FileHeader32, FileHeader64};
use object::read::elf::FileHeader;
use object::write::elf::{self as write, Encoder, FileHeaderLayout};

use super::headers::Headers;
use super::layout::{FileLayout, GrownSection};
use super::tables::DynamicTables;
use super::wanted::Wanted;
use crate::read::elf::file::is_64_bit;
use crate::read::elf::image::{MappedElf, records};
use crate::read::elf::linkage::Linkage;
use crate::support::{ErrorKind, Limits, ReadError, ReadResult, Source};

/// The tags that give the address of a table which may move.
const TABLE_TAGS: [DynamicTag; 7] = [
    elf::DT_STRTAB,
    elf::DT_SYMTAB,
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_VERSYM,
    elf::DT_VERDEF,
    elf::DT_VERNEED,
];

pub fn rebuild(
    source: &dyn Source,
    limits: &Limits,
    before: &Linkage,
    after: &Linkage,
    output: impl Write,
) -> ReadResult<()> {
    let (original, wanted) = (source.read_up_to(0, source.size())?, Wanted { before, after });
    match is_64_bit(source)? {
        true => of_class::<FileHeader64<Endianness>>(original, limits, &wanted, output),
        false => of_class::<FileHeader32<Endianness>>(original, limits, &wanted, output),
    }
}

fn refused(reason: impl std::fmt::Display) -> ReadError {
    ErrorKind::Unsupported.because(format!("it has no room for the edit, and cannot be rebuilt: {reason}"))
}

fn of_class<H: FileHeader<Endian = Endianness>>(
    mut file: Vec<u8>,
    limits: &Limits,
    wanted: &Wanted,
    mut output: impl Write,
) -> ReadResult<()> {
    let image = MappedElf::<H>::open(&file, limits)?;
    let (header, endian) = (image.header, image.endian);
    let encoder = Encoder::new(endian, header.is_type_64(), header.e_machine(endian));
    let old = Headers::read(&header, endian, &file).map_err(refused)?;
    let mut tables = DynamicTables::edited(&image, wanted)?;
    let growth = tables.have_grown().then(|| growth(&old, &tables)).transpose()?;
    let layout = FileLayout::new(&old, growth, wanted.clears_stack()).map_err(refused)?;
    let change = Relayout::new(&old, layout, encoder);
    change.follow_in_entries(&mut tables);
    for patch in tables.patches(&image)? {
        file[patch.offset as usize..][..patch.bytes.len()].copy_from_slice(&patch.bytes);
    }
    change.follow_in_symbols::<H>(&mut file)?;

    let inserted =
        change.take_moved_sections(&mut file, growth.map(|growth| (growth.section, &tables.strings[..])));
    let (cut, end) = (change.layout.inserted.start as usize, old.end_of_content() as usize);
    let e_shoff = (end + inserted.len()).next_multiple_of(8);
    let section_headers =
        change.write_headers(&mut file, &write::FileHeader::from_raw(endian, &header), e_shoff)?;
    let padding = vec![0; e_shoff - end - inserted.len()];
    for piece in [&file[..cut], &inserted, &file[cut..end], &padding, &section_headers] {
        output.write_all(piece)?;
    }
    Ok(output.flush()?)
}

fn growth(old: &Headers, tables: &DynamicTables) -> ReadResult<GrownSection> {
    let section = old.sections.iter().position(|section| {
        let header = &section.header;
        section.is_mapped() && header.sh_type == elf::SHT_STRTAB && header.sh_addr == tables.strings_address()
    });
    let section = section.ok_or_else(|| refused("no section header describes its dynamic strings"))?;
    Ok(GrownSection { section, size: tables.strings.len() as u64 })
}

fn span(bytes: Range<u64>) -> Range<usize> {
    bytes.start as usize..bytes.end as usize
}

/// From the old headers to the new ones.
struct Relayout<'a> {
    old: &'a Headers,
    layout: FileLayout,
    /// By a section's old index.
    new_indexes: Vec<u32>,
    encoder: Encoder<Endianness>,
}

impl<'a> Relayout<'a> {
    fn new(old: &'a Headers, layout: FileLayout, encoder: Encoder<Endianness>) -> Self {
        let mut new_indexes = vec![0; layout.order.len()];
        for (new, &index) in (0..).zip(&layout.order) {
            new_indexes[index] = new;
        }
        Self { old, layout, new_indexes, encoder }
    }

    fn new_index(&self, old: u32) -> u32 {
        self.new_indexes.get(old as usize).copied().unwrap_or(old)
    }

    /// `None` for an address outside that section.
    fn new_address(&self, section: usize, address: u64) -> Option<u64> {
        let old = &self.old.sections.get(section)?.header;
        let into = address.checked_sub(old.sh_addr).filter(|into| *into < old.sh_size)?;
        Some(self.layout.headers.sections[section].header.sh_addr.wrapping_add(into))
    }

    fn follow_in_entries(&self, tables: &mut DynamicTables) {
        let size = tables.strings.len() as u64;
        for (tag, value) in &mut tables.entries {
            if *tag == elf::DT_STRSZ {
                *value = size;
            } else if TABLE_TAGS.contains(tag) {
                let mut moved = self.layout.moved.iter();
                *value = moved.find_map(|&section| self.new_address(section, *value)).unwrap_or(*value);
            }
        }
    }

    fn follow_in_symbols<H: FileHeader<Endian = Endianness>>(&self, file: &mut [u8]) -> ReadResult<()> {
        for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
            let mut tables = self.old.sections.iter().filter(|section| section.header.sh_type == kind);
            let Some(table) = tables.next() else { continue };
            if tables.next().is_some() {
                return Err(refused("it has two symbol tables of one kind"));
            }
            for mut record in file[span(table.bytes())].chunks_exact_mut(size_of::<H::Sym>()) {
                let mut symbol =
                    write::Sym::from_raw(self.encoder.endian(), &records::<H::Sym>(record)[0], None);
                let index = usize::from(symbol.st_shndx.0);
                if (1..self.old.sections.len()).contains(&index) {
                    symbol.section = Some(self.new_indexes[index]);
                    symbol.st_value = self.new_address(index, symbol.st_value).unwrap_or(symbol.st_value);
                    self.encoder.symbol(&mut record, &symbol);
                }
            }
        }
        Ok(())
    }

    /// The bytes to insert. `strings` is the index of the section that has grown, and its new content.
    fn take_moved_sections(&self, file: &mut [u8], strings: Option<(usize, &[u8])>) -> Vec<u8> {
        let FileLayout { headers, moved, inserted, .. } = &self.layout;
        let mut bytes = vec![0; span(inserted.clone()).len()];
        for &index in moved {
            let old = &mut file[span(self.old.sections[index].bytes())];
            let new = &mut bytes[(headers.sections[index].header.sh_offset - inserted.start) as usize..];
            match strings.filter(|(section, _)| *section == index) {
                Some((_, strings)) => {
                    new[..strings.len()].copy_from_slice(strings);
                    // The old table still holds the builder's paths.
                    old.fill(0);
                }
                None => new[..old.len()].copy_from_slice(old),
            }
        }
        bytes
    }

    /// Writes the file header and the program headers in place, and gives the section headers.
    fn write_headers(
        &self,
        file: &mut [u8],
        header: &write::FileHeader,
        e_shoff: usize,
    ) -> ReadResult<Vec<u8>> {
        let (headers, encoder) = (&self.layout.headers, self.encoder);
        let places = FileHeaderLayout {
            e_shoff: e_shoff as u64,
            segment_num: headers.segments.len() as u32,
            section_num: headers.sections.len() as u32,
            shstrtab_index: self.new_index(headers.file.shstrtab_index),
            ..headers.file
        };
        encoder.file_header(&mut &mut file[..], header, &places).map_err(refused)?;
        let mut table = &mut file[span(headers.program_header_table(headers.segments.len()))];
        headers.segments.iter().for_each(|segment| encoder.program_header(&mut table, segment));
        let mut sections = Vec::new();
        for &index in &self.layout.order {
            let mut header = headers.sections[index].header.clone();
            header.sh_link = self.new_index(header.sh_link);
            let is_relocation = [elf::SHT_REL, elf::SHT_RELA].contains(&header.sh_type);
            if is_relocation || header.sh_flags.0 & elf::SHF_INFO_LINK.0 != 0 {
                header.sh_info = self.new_index(header.sh_info);
            }
            encoder.section_header(&mut sections, &header);
        }
        Ok(sections)
    }
}
