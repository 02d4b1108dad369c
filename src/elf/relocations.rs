//! Where the loader writes the address of each symbol.

use object::Endianness;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, Rel, Rela};

use super::defect::Defect;
use super::dynamic::Dynamic;
use super::image::{Image, records};
use crate::support::error::ReadResult;
use crate::support::limits::Limits;
use crate::support::source::Source;

pub struct Slot {
    /// From the start of the file's first mapping.
    pub offset: u64,
    /// A `Symbol::position`.
    pub symbol: u32,
}

/// The slots of a 64-bit file.
pub fn slots(source: &dyn Source, limits: &Limits) -> ReadResult<Vec<Slot>> {
    let image = Image::<FileHeader64<Endianness>>::open(source, limits)?;
    Dynamic::open(&image, &mut Vec::new())?.map_or(Ok(Vec::new()), |dynamic| read(&image, &dynamic))
}

/// Each table's address and size, and whether its entries have addends.
fn tables(dynamic: &Dynamic) -> impl Iterator<Item = (u64, u64, bool)> {
    let calls_have_addends = dynamic.get(elf::DT_PLTREL) == Some(elf::DT_RELA.0 as u64);
    let tags = [
        (elf::DT_RELA, elf::DT_RELASZ, true),
        (elf::DT_REL, elf::DT_RELSZ, false),
        (elf::DT_JMPREL, elf::DT_PLTRELSZ, calls_have_addends),
    ];
    tags.into_iter()
        .filter_map(|(address, size, addends)| Some((dynamic.get(address)?, dynamic.get(size)?, addends)))
}

pub(super) fn read<H: FileHeader<Endian = Endianness>>(
    image: &Image<H>,
    dynamic: &Dynamic,
) -> ReadResult<Vec<Slot>> {
    let (endian, base) = (image.endian, image.base_address());
    let mut slots = Vec::new();
    for (address, size, addends) in tables(dynamic) {
        let bytes = image.read_table("a relocation table", address, size)?.unwrap_or_default();
        let mut add = |address: H::Word, symbol| {
            if symbol != 0 {
                slots.push(Slot { offset: address.into().wrapping_sub(base), symbol });
            }
        };
        if addends {
            for entry in records::<H::Rela>(&bytes) {
                add(entry.r_offset(endian), entry.r_sym(endian, false));
            }
        } else {
            for entry in records::<H::Rel>(&bytes) {
                add(entry.r_offset(endian), entry.r_sym(endian));
            }
        }
    }
    Ok(slots)
}

pub(super) fn defects<H: FileHeader<Endian = Endianness>>(
    image: &Image<H>,
    dynamic: &Dynamic,
) -> Option<Defect> {
    let unmapped = tables(dynamic).any(|(address, size, _)| size > 0 && !image.holds(address, size));
    unmapped.then(|| Defect::unmapped("a relocation table"))
}
