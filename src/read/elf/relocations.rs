//! The relocations: which symbols the loader looks up, and where it writes their addresses.

use object::Endianness;
use object::elf::{self, DynamicTag};
use object::read::elf::{FileHeader, Rel, Rela};

use super::defect::{Defect, DefectKind};
use super::dynamic::Dynamic;
use super::image::{MappedElf, records};
use crate::support::ReadResult;

pub struct Relocation {
    pub table: DynamicTag,
    /// The index in that table.
    pub number: u64,
    pub address: u64,
    pub kind: u32,
    /// A `Symbol::position`, or 0.
    pub symbol: u32,
    pub addend: Option<i64>,
}

/// What one machine's relocation types mean.
struct Kinds {
    relative: u32,
    copy: u32,
    /// The offset of a variable in static TLS.
    initial_exec: &'static [u32],
    /// Every type that glibc accepts, where the list is known.
    known: Option<&'static [u32]>,
}

fn kinds_of(machine: elf::Machine) -> Option<Kinds> {
    const X86_64: &[u32] = &[0, 1, 2, 5, 6, 7, 8, 10, 16, 17, 18, 32, 33, 36, 37, 38];
    const AARCH64: &[u32] = &[0, 256, 257, 258, 1024, 1025, 1026, 1027, 1028, 1029, 1030, 1031, 1032];
    let (relative, copy, initial_exec, known): (_, _, &[u32], _) = match machine {
        elf::EM_X86_64 => (8, 5, &[18], Some(X86_64)),
        elf::EM_AARCH64 => (1027, 1024, &[1030], Some(AARCH64)),
        elf::EM_386 => (8, 5, &[14, 37], None),
        elf::EM_ARM => (23, 20, &[19], None),
        elf::EM_PPC64 => (22, 19, &[73], None),
        elf::EM_S390 => (12, 9, &[56], None),
        elf::EM_RISCV | elf::EM_LOONGARCH => (3, 4, &[10, 11], None),
        _ => return None,
    };
    Some(Kinds { relative, copy, initial_exec, known })
}

struct RelocationTable {
    tag: DynamicTag,
    address: u64,
    size: u64,
    has_addends: bool,
}

fn tables(dynamic: &Dynamic) -> impl Iterator<Item = RelocationTable> {
    let calls_have_addends = dynamic.get(elf::DT_PLTREL) == Some(elf::DT_RELA.0 as u64);
    let tags = [
        (elf::DT_RELA, elf::DT_RELASZ, true),
        (elf::DT_REL, elf::DT_RELSZ, false),
        (elf::DT_JMPREL, elf::DT_PLTRELSZ, calls_have_addends),
    ];
    tags.into_iter().filter_map(|(tag, size, has_addends)| {
        Some(RelocationTable { tag, address: dynamic.get(tag)?, size: dynamic.get(size)?, has_addends })
    })
}

/// Reads in pieces, since a large library has a million.
pub fn for_each<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
    mut visit: impl FnMut(Relocation),
) -> ReadResult<()> {
    /// A multiple of every entry size.
    const PIECE: u64 = 48 << 12;
    let endian = image.endian;
    for table in tables(dynamic).filter(|table| image.holds(table.address, table.size)) {
        image.enforce_table_size("a relocation table", table.size)?;
        let mut number = 0;
        let mut pass_on = |address: H::Word, kind: elf::RelocationType, symbol, addend| {
            visit(Relocation {
                table: table.tag,
                number,
                address: address.into(),
                kind: kind.0,
                symbol,
                addend,
            });
            number += 1;
        };
        for start in (0..table.size).step_by(PIECE as usize) {
            let bytes = image.read_some(table.address.wrapping_add(start), PIECE.min(table.size - start))?;
            if table.has_addends {
                for entry in records::<H::Rela>(&bytes) {
                    let addend = Some(entry.r_addend(endian).into());
                    pass_on(
                        entry.r_offset(endian),
                        entry.r_type(endian, false),
                        entry.r_sym(endian, false),
                        addend,
                    );
                }
            } else {
                for entry in records::<H::Rel>(&bytes) {
                    pass_on(entry.r_offset(endian), entry.r_type(endian), entry.r_sym(endian), None);
                }
            }
        }
    }
    Ok(())
}

/// A summary of a file's relocations.
#[derive(Default)]
pub struct RelocationSummary {
    /// The symbols that are looked up, in order and each once.
    pub symbols: Vec<u32>,
    /// The symbols that must lie in static TLS. 0 stands for a variable of the file itself.
    pub initial_exec: Vec<u32>,
    /// The symbols that a copy relocation names.
    pub copied: Vec<u32>,
}

pub fn survey<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
    defects: &mut Vec<Defect>,
) -> ReadResult<RelocationSummary> {
    let mut survey = RelocationSummary::default();
    if let Some(defect) = table_defect(image, dynamic) {
        defects.push(defect);
        return Ok(survey);
    }
    let kinds = kinds_of(image.header.e_machine(image.endian));
    let relative_count = |table| match table {
        elf::DT_RELA => dynamic.get(elf::DT_RELACOUNT).unwrap_or(0),
        elf::DT_REL => dynamic.get(elf::DT_RELCOUNT).unwrap_or(0),
        _ => 0,
    };
    let counts = [elf::DT_RELA, elf::DT_REL].map(|table| (table, relative_count(table)));
    let mut first_defect = None;
    for_each(image, dynamic, |Relocation { table, number, kind, symbol, .. }| {
        if symbol != 0 && kind != 0 {
            survey.symbols.push(symbol);
        }
        let Some(kinds) = kinds.as_ref().filter(|kinds| kind != kinds.relative) else { return };
        if kinds.initial_exec.contains(&kind) {
            survey.initial_exec.push(symbol);
        }
        if kind == kinds.copy {
            survey.copied.push(symbol);
        }
        if first_defect.is_some() {
            return;
        }
        if kinds.known.is_some_and(|known| !known.contains(&kind)) {
            first_defect =
                Some(DefectKind::BadRelocation.with(format!("a relocation has the unknown type {kind}")));
        } else if counts.iter().any(|&(counted, count)| counted == table && number < count) {
            let detail = "DT_RELACOUNT counts a relocation that is not relative";
            first_defect = Some(DefectKind::BadRelativeCount.with(detail));
        }
    })?;
    defects.extend(first_defect);
    for list in [&mut survey.symbols, &mut survey.initial_exec, &mut survey.copied] {
        list.sort_unstable();
        list.dedup();
    }
    Ok(survey)
}

fn table_defect<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
) -> Option<Defect> {
    if tables(dynamic).any(|table| table.size > 0 && !image.holds(table.address, table.size)) {
        return Some(Defect::unmapped("a relocation table"));
    }
    let parts = [
        (elf::DT_RELA, elf::DT_RELASZ),
        (elf::DT_REL, elf::DT_RELSZ),
        (elf::DT_RELR, elf::DT_RELRSZ),
        (elf::DT_JMPREL, elf::DT_PLTRELSZ),
        (elf::DT_PLTREL, elf::DT_PLTRELSZ),
    ];
    let is_half = |&(tag, size): &(_, _)| match dynamic.get(size) {
        Some(size) => size > 0 && dynamic.get(tag).is_none(),
        None => dynamic.get(tag).is_some(),
    };
    if parts.iter().any(is_half) {
        return Some(DefectKind::BadRelocation.with("a relocation table lacks its address, size or format"));
    }
    let entry_sizes = [
        ("DT_RELAENT", elf::DT_RELA, elf::DT_RELAENT, size_of::<H::Rela>()),
        ("DT_RELENT", elf::DT_REL, elf::DT_RELENT, size_of::<H::Rel>()),
        ("DT_RELRENT", elf::DT_RELR, elf::DT_RELRENT, size_of::<H::Word>()),
    ];
    for (name, table, entry, size) in entry_sizes {
        if dynamic.get(table).is_some() && dynamic.get(entry) != Some(size as u64) {
            return Some(DefectKind::BadEntrySize.with(format!("{name} is not {size}")));
        }
    }
    let format = dynamic.get(elf::DT_PLTREL)?;
    let may_lack_addends =
        !image.header.is_type_64() || kinds_of(image.header.e_machine(image.endian)).is_none();
    let is_known = format == elf::DT_RELA.0 as u64 || (may_lack_addends && format == elf::DT_REL.0 as u64);
    (!is_known)
        .then(|| DefectKind::BadRelocation.with(format!("DT_PLTREL is {format}, not this machine's format")))
}
