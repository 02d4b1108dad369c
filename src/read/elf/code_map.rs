//! The code of a 64-bit file by address: what runs when it is loaded, and where its calls through the GOT
//! lead.

use object::Endianness;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::Sym;

use super::dynamic::Dynamic;
use super::image::{MappedElf, records};
use super::relocations;
use crate::support::{Limits, ReadResult, Source};

pub struct CodeMap<'a> {
    image: MappedElf<'a, FileHeader64<Endianness>>,
    /// The symbol table, as far as it is needed.
    symbols: Vec<u8>,
    /// In order: an address that the loader fills in, and a `Symbol::position`.
    slots: Vec<(u64, u32)>,
    /// In order.
    pub initialisers: Vec<u64>,
}

impl<'a> CodeMap<'a> {
    /// `last_export` is a `Symbol::position` that will be asked for.
    pub fn read(source: &'a dyn Source, limits: &'a Limits, last_export: u32) -> ReadResult<Self> {
        let image = MappedElf::<FileHeader64<Endianness>>::open(source, limits)?;
        let Some(dynamic) = Dynamic::without_strings(&image, &mut Vec::new())? else {
            return Ok(Self { image, symbols: Vec::new(), slots: Vec::new(), initialisers: Vec::new() });
        };
        let [array, size, symbols] = [elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ, elf::DT_SYMTAB]
            .map(|tag| dynamic.get(tag).unwrap_or(0));
        let written = image.read_table("the initialisers", array, size)?.unwrap_or_default();
        // Each is a symbol, or 0, and what is added to its address.
        let mut entries: Vec<_> = records::<object::U64<Endianness>>(&written)
            .iter()
            .map(|word| (0, word.get(image.endian)))
            .collect();
        let mut slots = Vec::new();
        relocations::for_each(&image, &dynamic, |relocation| {
            let entry =
                relocation.address.checked_sub(array).and_then(|into| entries.get_mut(into as usize / 8));
            if let Some((entry, addend)) = entry.zip(relocation.addend) {
                *entry = (relocation.symbol, addend.cast_unsigned());
            } else if [elf::R_X86_64_JUMP_SLOT.0, elf::R_X86_64_GLOB_DAT.0].contains(&relocation.kind) {
                slots.push((relocation.address, relocation.symbol));
            }
        })?;
        entries.extend(dynamic.get(elf::DT_INIT).map(|address| (0, address)));
        entries.sort_unstable();
        slots.sort_unstable();
        let named = slots.iter().map(|(_, symbol)| *symbol).chain(entries.iter().map(|(symbol, _)| *symbol));
        let count = u64::from(named.fold(last_export, u32::max)) + 1;
        let symbols = image
            .read_table("the symbol table", symbols, count * size_of::<Sym64<Endianness>>() as u64)?
            .unwrap_or_default();
        let mut map = Self { image, symbols, slots, initialisers: Vec::new() };
        for (symbol, addend) in entries {
            let start = if symbol == 0 { Some(0) } else { map.address_of(symbol) };
            map.initialisers.extend(start.map(|start| start.wrapping_add(addend)));
        }
        map.initialisers.sort_unstable();
        Ok(map)
    }

    /// `None` for an import.
    pub fn address_of(&self, symbol: u32) -> Option<u64> {
        let symbol = records::<Sym64<Endianness>>(&self.symbols).get(symbol as usize)?;
        (!symbol.is_undefined(self.image.endian)).then(|| symbol.st_value.get(self.image.endian))
    }

    /// On x86-64, the symbol whose address the loader writes there.
    pub fn symbol_in(&self, slot: u64) -> Option<u32> {
        Some(self.slots[self.slots.binary_search_by_key(&slot, |(address, _)| *address).ok()?].1)
    }

    pub fn offset_of(&self, address: u64) -> Option<u64> {
        Some(self.image.locate(address)?.0)
    }
}
