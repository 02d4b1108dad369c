//! Addresses that the loader fills in. They are read on demand, since few files need them.

use object::Endianness;
use object::elf::{self, FileHeader64, Sym64};

use super::dynamic::Dynamic;
use super::image::{MappedElf, records};
use super::relocations;
use crate::support::{Limits, ReadResult, Source};

pub struct Slot {
    /// From the start of the file's first mapping.
    pub offset: u64,
    /// A `Symbol::position`.
    pub symbol: u32,
}

/// Where a 64-bit file gets the address of each symbol.
pub fn of_symbols(source: &dyn Source, limits: &Limits) -> ReadResult<Vec<Slot>> {
    let (image, mut slots) = (MappedElf::<FileHeader64<Endianness>>::open(source, limits)?, Vec::new());
    let Some(dynamic) = Dynamic::without_strings(&image, &mut Vec::new())? else { return Ok(slots) };
    let base = image.base_address();
    relocations::for_each(&image, &dynamic, |relocation| {
        if relocation.symbol != 0 {
            slots.push(Slot { offset: relocation.address.wrapping_sub(base), symbol: relocation.symbol });
        }
    })?;
    Ok(slots)
}

/// The file offsets of the functions that run when a 64-bit file is loaded.
pub fn initialisers(source: &dyn Source, limits: &Limits) -> ReadResult<Vec<u64>> {
    let image = MappedElf::<FileHeader64<Endianness>>::open(source, limits)?;
    let Some(dynamic) = Dynamic::without_strings(&image, &mut Vec::new())? else { return Ok(Vec::new()) };
    let [array, size, symbols] =
        [elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ, elf::DT_SYMTAB].map(|tag| dynamic.get(tag).unwrap_or(0));
    let written = image.read_table("the initialisers", array, size)?.unwrap_or_default();
    // Each is a symbol, or 0, and what is added to its address.
    let mut entries: Vec<_> =
        records::<object::U64<Endianness>>(&written).iter().map(|word| (0, word.get(image.endian))).collect();
    relocations::for_each(&image, &dynamic, |relocation| {
        let entry = relocation.address.checked_sub(array).and_then(|into| entries.get_mut(into as usize / 8));
        if let Some((entry, addend)) = entry.zip(relocation.addend) {
            *entry = (relocation.symbol, addend.cast_unsigned());
        }
    })?;
    entries.extend(dynamic.get(elf::DT_INIT).map(|address| (0, address)));
    entries.sort_unstable();
    let mut offsets = Vec::new();
    for (symbol, mut address) in entries {
        if symbol != 0 {
            let size = size_of::<Sym64<Endianness>>() as u64;
            let bytes = image.read_some(symbols.wrapping_add(u64::from(symbol) * size), size)?;
            let Some(symbol) = records::<Sym64<Endianness>>(&bytes).first() else { continue };
            address = address.wrapping_add(symbol.st_value.get(image.endian));
        }
        offsets.extend(image.locate(address).map(|(offset, _)| offset));
    }
    Ok(offsets)
}
