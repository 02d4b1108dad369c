//! The dynamic symbol table, kept compact because a library can have a million symbols.

use std::collections::HashMap;

use object::read::elf::{FileHeader, Sym};
use object::{Endianness, U16, U32, U64, elf};

use super::defect::{Defect, DefectKind};
use super::dynamic::Dynamic;
use super::image::{Image, records, string_at, text};
use super::relocations;
use crate::support::error::ReadResult;

#[derive(Default)]
pub struct SymbolTable {
    strings: Vec<u8>,
    versions: HashMap<u16, String>,
    imports: Vec<Record>,
    definitions: Vec<Record>,
}

struct Record {
    name_start: u32,
    name_length: u32,
    size: u32,
    position: u32,
    version: u16,
    weak: bool,
    function: bool,
    visible: bool,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    /// The index that relocations use.
    pub position: u32,
    pub defined: bool,
    /// Whether a lookup by plain name from another file can find it.
    pub exported: bool,
    pub weak: bool,
    pub function: bool,
    pub size: u32,
    pub version_index: u16,
}

impl Symbol<'_> {
    pub fn text(&self) -> String {
        text(self.name)
    }
}

const NOT_DEFAULT_VERSION: u16 = 0x8000;

impl SymbolTable {
    pub fn imports(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.imports.iter().map(|record| self.view(record, false))
    }

    pub fn definitions(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.definitions.iter().map(|record| self.view(record, true))
    }

    pub fn exports(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.definitions().filter(|symbol| symbol.exported)
    }

    pub fn all(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.imports().chain(self.definitions())
    }

    /// The symbol at this place in `all`.
    pub fn get(&self, index: usize) -> Symbol<'_> {
        match index.checked_sub(self.imports.len()) {
            Some(index) => self.view(&self.definitions[index], true),
            None => self.view(&self.imports[index], false),
        }
    }

    pub fn version_of(&self, symbol: &Symbol) -> Option<&str> {
        self.versions.get(&symbol.version_index).map(String::as_str)
    }

    fn view(&self, record: &Record, defined: bool) -> Symbol<'_> {
        Symbol {
            name: &self.strings[record.name_start as usize..][..record.name_length as usize],
            position: record.position,
            defined,
            exported: defined && record.visible && record.version & NOT_DEFAULT_VERSION == 0,
            weak: record.weak,
            function: record.function,
            size: record.size,
            version_index: record.version & !NOT_DEFAULT_VERSION,
        }
    }
}

pub fn read<H: FileHeader<Endian = Endianness>>(
    image: &Image<H>,
    dynamic: Dynamic,
    versions: HashMap<u16, String>,
    defects: &mut Vec<Defect>,
) -> ReadResult<SymbolTable> {
    let mut table = SymbolTable { versions, ..SymbolTable::default() };
    let Some(address) = dynamic.get(elf::DT_SYMTAB) else { return Ok(table) };
    let Some(count) = count(image, &dynamic)? else {
        defects.push(Defect::unmapped("the symbol hash table"));
        return Ok(table);
    };
    let size = count.saturating_mul(size_of::<H::Sym>() as u64);
    let Some(symbols) = image.read_table("the symbol table", address, size)? else {
        defects.push(Defect::unmapped(&format!("the symbol table, of {count} entries by its hash table,")));
        return Ok(table);
    };
    let indexes = match dynamic.get(elf::DT_VERSYM) {
        Some(address) => {
            image.read_table("the symbol version table", address, count * 2)?.unwrap_or_else(|| {
                defects.push(Defect::unmapped("the symbol version table"));
                Vec::new()
            })
        }
        None => Vec::new(),
    };
    let (endian, indexes) = (image.endian, records::<U16<Endianness>>(&indexes));
    let mut names_size = 0;
    for (position, symbol) in records::<H::Sym>(&symbols).iter().enumerate().skip(1) {
        let name_start = symbol.st_name(endian);
        let Some(name) = string_at(&dynamic.strings, name_start.into()) else {
            let detail =
                format!("symbol {position} has the offset {name_start:#x}, outside the string table");
            defects.push(DefectKind::BadStringOffset.with(detail));
            break;
        };
        names_size += name.len() as u64;
        if names_size > image.limits.table_size {
            image.enforce_table_size("all symbol names", names_size)?;
        }
        let record = Record {
            name_start,
            name_length: name.len() as u32,
            size: symbol.st_size(endian).into().try_into().unwrap_or(u32::MAX),
            position: position as u32,
            version: indexes.get(position).map_or(1, |index| index.get(endian)),
            weak: symbol.st_bind() == elf::STB_WEAK,
            function: matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC),
            visible: symbol.st_bind() != elf::STB_LOCAL
                && matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED),
        };
        if !name.is_empty() {
            let list = if symbol.is_undefined(endian) { &mut table.imports } else { &mut table.definitions };
            list.push(record);
        }
    }
    table.definitions.shrink_to_fit();
    table.strings = dynamic.strings;
    Ok(table)
}

/// No dynamic entry gives the number of symbols; the hash tables imply it.
fn count<H: FileHeader<Endian = Endianness>>(image: &Image<H>, dynamic: &Dynamic) -> ReadResult<Option<u64>> {
    let endian = image.endian;
    if let Some(address) = dynamic.get(elf::DT_HASH) {
        let bytes = image.read_some(address, 16)?;
        // For s390x, GNU ld writes 64-bit words and lld 32-bit ones. A bucket count is never zero.
        let has_wide_words = image.header.e_machine(endian) == elf::EM_S390 && bytes.starts_with(&[0; 4]);
        return Ok(match has_wide_words {
            true => records::<U64<Endianness>>(&bytes).get(1).map(|chains| chains.get(endian)),
            false => records::<U32<Endianness>>(&bytes).get(1).map(|chains| chains.get(endian).into()),
        });
    }
    let words = |bytes: &[u8]| -> Vec<u64> {
        records::<U32<Endianness>>(bytes).iter().map(|word| word.get(endian).into()).collect()
    };
    if let Some(address) = dynamic.get(elf::DT_GNU_HASH) {
        let [buckets, first_hashed, bloom_words, _] = words(&image.read_some(address, 16)?)[..] else {
            return Ok(None);
        };
        let buckets_at = address.wrapping_add(16 + bloom_words * size_of::<H::Word>() as u64);
        let Some(starts) = image.read_table("the symbol hash table", buckets_at, buckets * 4)? else {
            return Ok(None);
        };
        let last_start = records::<U32<Endianness>>(&starts).iter().map(|start| start.get(endian)).max();
        let mut last = u64::from(last_start.unwrap_or(0));
        while last != 0 && last >= first_hashed {
            image.enforce_table_size("the symbol hash table", (last - first_hashed) * 4)?;
            let chain =
                words(&image.read_some(buckets_at.wrapping_add((buckets + last - first_hashed) * 4), 4096)?);
            match chain.iter().position(|hash| hash & 1 == 1) {
                Some(end) => return Ok(Some(last + end as u64 + 1)),
                None if chain.is_empty() => return Ok(None),
                None => last += chain.len() as u64,
            }
        }
    }
    // A file that exports nothing hashes nothing, and only its relocations name its imports.
    let relocated = relocations::read(image, dynamic)?;
    Ok(Some(relocated.iter().map(|slot| u64::from(slot.symbol) + 1).max().unwrap_or(0)))
}
