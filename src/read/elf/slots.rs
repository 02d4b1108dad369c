//! Addresses that the loader fills in. They are read on demand, since few files need them.

use object::Endianness;
use object::elf::FileHeader64;

use super::dynamic::Dynamic;
use super::image::MappedElf;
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
