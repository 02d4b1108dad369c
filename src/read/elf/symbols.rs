//! The dynamic symbol table, kept compact because a library can have a million symbols.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, U16, elf};

use super::defect::{Defect, DefectKind};
use super::dynamic::Dynamic;
use super::hash;
use super::image::{MappedElf, records, string_at, text};
use super::relocations::RelocationSummary;
use crate::support::ReadResult;

#[derive(Default)]
pub struct SymbolTable {
    strings: Vec<u8>,
    versions: HashMap<u16, String>,
    imports: Vec<Record>,
    definitions: Vec<Record>,
    /// The indexes in `definitions` of the variables that a copy relocation fills.
    copies: Vec<usize>,
    /// The file has DT_VERSYM.
    pub has_versions: bool,
}

struct Record {
    name_start: u32,
    name_length: u32,
    digest: u32,
    size: u32,
    position: u32,
    version: u16,
    weak: bool,
    function: bool,
    visible: bool,
    looked_up: bool,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    /// A hash of the name. Comparing it first spares reading the name, which is seldom in the cache.
    pub digest: u32,
    /// The index that relocations use.
    pub position: u32,
    pub defined: bool,
    /// Whether a lookup by plain name from another file can find it.
    pub exported: bool,
    pub weak: bool,
    pub function: bool,
    pub size: u32,
    pub version_index: u16,
    /// Other files can find it, if only by its version.
    pub visible: bool,
    /// A relocation names it, so the loader looks it up.
    pub looked_up: bool,
}

impl Symbol<'_> {
    pub fn text(&self) -> String {
        text(self.name)
    }

    pub fn text_of(name: &[u8]) -> String {
        text(name)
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

    /// A program's variables whose first value the loader must find in a library.
    pub fn copies(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.copies.iter().map(|&place| self.view(&self.definitions[place], true))
    }

    pub fn exports(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.definitions().filter(|symbol| symbol.exported)
    }

    pub fn all(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.imports().chain(self.definitions())
    }

    /// The symbol at this index in `all`.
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
            digest: record.digest,
            position: record.position,
            defined,
            exported: defined && record.visible && record.version & NOT_DEFAULT_VERSION == 0,
            weak: record.weak,
            function: record.function,
            size: record.size,
            visible: defined && record.visible,
            looked_up: record.looked_up,
            version_index: record.version & !NOT_DEFAULT_VERSION,
        }
    }
}

pub fn digest(name: &[u8]) -> u32 {
    FixedState::default().hash_one(name) as u32
}

pub fn read<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: Dynamic,
    versions: HashMap<u16, String>,
    survey: &RelocationSummary,
    defects: &mut Vec<Defect>,
) -> ReadResult<SymbolTable> {
    let mut table = SymbolTable { versions, ..SymbolTable::default() };
    let Some(address) = dynamic.get(elf::DT_SYMTAB) else {
        defects.push(DefectKind::MissingTable.with("the file has no DT_SYMTAB"));
        return Ok(table);
    };
    let Some(count) = hash::symbol_count(image, &dynamic, survey)? else {
        defects.push(Defect::unmapped("the symbol hash table"));
        return Ok(table);
    };
    if survey.symbols.last().is_some_and(|&last| u64::from(last) >= count) {
        defects.push(DefectKind::BadRelocation.with("a relocation names a symbol past the end of the table"));
    }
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
    table.has_versions = !indexes.is_empty();
    let (mut names_size, mut looked_up) = (0, survey.symbols.iter().peekable());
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
            digest: digest(name),
            size: symbol.st_size(endian).into().try_into().unwrap_or(u32::MAX),
            position: position as u32,
            version: indexes.get(position).map_or(1, |index| index.get(endian)),
            looked_up: looked_up.next_if_eq(&&(position as u32)).is_some(),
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
    let place_of =
        |position: &u32| table.definitions.binary_search_by_key(position, |record| record.position).ok();
    table.copies = survey.copied.iter().filter_map(place_of).collect();
    if let Some(last) = table.definitions.iter().rfind(|record| record.visible) {
        let name = &dynamic.strings[last.name_start as usize..][..last.name_length as usize];
        if dynamic.get(elf::DT_HASH).or(dynamic.get(elf::DT_GNU_HASH)).is_none() {
            defects.push(DefectKind::MissingTable.with("the file has no symbol hash table"));
        } else if !hash::finds(image, &dynamic, name, last.position.into())? {
            defects.push(DefectKind::BadHashTable.with("the hash table does not lead to the file's symbols"));
        }
    }
    table.strings = dynamic.strings;
    Ok(table)
}
