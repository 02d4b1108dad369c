//! A file's dynamic entries and strings after an edit. Every string that stays keeps its offset.

use std::collections::BTreeSet;

use object::elf::{self, DynamicTag};
use object::read::elf::{FileHeader, Sym};
use object::{Endian, Endianness};

use super::patch::{Patch, differences, unmapped};
use super::room;
use super::wanted::{Action, Wanted};
use crate::read::elf::dynamic::Dynamic;
use crate::read::elf::image::{MappedElf, records, string_at};
use crate::read::elf::{hash, relocations, sections, versions};
use crate::support::ReadResult;

const STRING_TAGS: [DynamicTag; 9] = [
    elf::DT_NEEDED,
    elf::DT_SONAME,
    elf::DT_RPATH,
    elf::DT_RUNPATH,
    elf::DT_AUXILIARY,
    elf::DT_FILTER,
    elf::DT_CONFIG,
    elf::DT_DEPAUDIT,
    elf::DT_AUDIT,
];

pub struct DynamicTables {
    pub old: Dynamic,
    pub entries: Vec<(DynamicTag, u64)>,
    /// Longer than the old table where a new string found no room in it.
    pub strings: Vec<u8>,
    /// For each renamed library of a version need: the address of its field, and the new name's offset.
    renamed_libraries: Vec<(u64, u64)>,
    dynamic_address: u64,
}

impl DynamicTables {
    pub fn edited<H: FileHeader<Endian = Endianness>>(
        image: &MappedElf<H>,
        wanted: &Wanted,
    ) -> ReadResult<Self> {
        let (old, segment) = Dynamic::open(image, &mut Vec::new())?
            .zip(image.segment(elf::PT_DYNAMIC))
            .ok_or_else(|| unmapped("the dynamic section"))?;
        let versions = versions::strings(image, &old)?;
        let mut kept = symbol_names(image, &old)?;
        kept.extend(versions.versions.iter().map(|&offset| offset as usize).chain([0]));
        let mut released = Vec::new();
        let mut fate_of = |tag, offset: u64| {
            let text = STRING_TAGS.contains(&tag).then(|| string_at(&old.strings, offset)).flatten();
            let action = text.map_or(Action::Kept, |text| wanted.action(tag, text));
            match action {
                Action::Kept => kept.extend(text.map(|_| offset as usize)),
                _ => released.push(offset as usize),
            }
            action
        };
        let mut entries =
            Vec::from_iter(old.entries.iter().map(|&(tag, value)| (tag, value, fate_of(tag, value))));
        let libraries = Vec::from_iter(
            versions.libraries.iter().map(|&(field, offset)| (field, fate_of(elf::DT_NEEDED, offset))),
        );
        entries.retain(|(.., action)| !matches!(action, Action::Dropped));
        entries.extend(wanted.new_tags().map(|(tag, text)| (tag, 0, Action::Becomes(text))));

        let fates =
            entries.iter().map(|(.., action)| action).chain(libraries.iter().map(|(_, action)| action));
        let new =
            Vec::from_iter(fates.filter_map(|action| {
                if let Action::Becomes(text) = action { Some(&text[..]) } else { None }
            }));
        let mut strings = old.strings.clone();
        let offsets = room::place(&mut strings, kept, &released, &new);
        let offset_of = |action: &Action| {
            if let Action::Becomes(text) = action { Some(offsets[text] as u64) } else { None }
        };
        let mut entries = Vec::from_iter(
            entries.iter().map(|(tag, value, action)| (*tag, offset_of(action).unwrap_or(*value))),
        );
        let declared = (segment.file_size as usize / size_of::<H::Dyn>()).saturating_sub(1);
        fit_into(declared.max(old.entries.len()), &mut entries)?;
        let renamed_libraries =
            libraries.iter().filter_map(|(field, action)| Some((*field, offset_of(action)?))).collect();
        Ok(Self { old, entries, strings, renamed_libraries, dynamic_address: segment.address })
    }

    pub fn have_grown(&self) -> bool {
        self.strings.len() > self.old.strings.len()
    }

    pub fn strings_address(&self) -> u64 {
        self.old.get(elf::DT_STRTAB).unwrap_or_default()
    }

    /// Writes all over the old tables, except strings that have grown.
    pub fn patches<H: FileHeader<Endian = Endianness>>(
        &self,
        image: &MappedElf<H>,
    ) -> ReadResult<Vec<Patch>> {
        let (word, endian) = (size_of::<H::Word>(), image.endian);
        let overwrite = |address, new: &[u8]| {
            differences(image, address, &image.read_some(address, new.len() as u64)?, new)
        };
        let numbers = self.entries.iter().flat_map(|&(tag, value)| [tag.0 as u64, value]);
        let mut section = Vec::from_iter(numbers.flat_map(|number| encode(number, word, endian)));
        section.resize((self.entries.len().max(self.old.entries.len()) + 1) * 2 * word, 0);
        let mut patches = overwrite(self.dynamic_address, &section)?;
        if !self.have_grown() {
            patches.extend(differences(image, self.strings_address(), &self.old.strings, &self.strings)?);
        }
        for &(field, offset) in &self.renamed_libraries {
            patches.extend(overwrite(field, &encode(offset, 4, endian))?);
        }
        Ok(patches)
    }
}

/// The dynamic section never moves, since code finds it by the address of `_DYNAMIC`. lld leaves no spare
/// entry, so there a new tag takes the place of a count that only speeds up relocation.
fn fit_into(room: usize, entries: &mut Vec<(DynamicTag, u64)>) -> ReadResult<()> {
    if entries.len() > room {
        entries.retain(|(tag, _)| ![elf::DT_RELACOUNT, elf::DT_RELCOUNT].contains(tag));
    }
    if entries.len() > room {
        bail!(
            Unsupported,
            "its dynamic section has no spare entry, and code may rely on that section's address; link it \
             with -rpath instead"
        );
    }
    Ok(())
}

/// Tools also read symbols that the loader never reaches, which only a section header counts.
fn symbol_names<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
) -> ReadResult<BTreeSet<usize>> {
    let survey = relocations::survey(image, dynamic, &mut Vec::new())?;
    let reached =
        hash::symbol_count(image, dynamic, &survey)?.ok_or_else(|| unmapped("the symbol hash table"))?;
    let listed = sections::read(image)?.into_iter().flatten().map(|section| section.dynamic_symbols).max();
    let size = reached.max(listed.unwrap_or(0)).saturating_mul(size_of::<H::Sym>() as u64);
    image.enforce_table_size("the symbol table", size)?;
    let table = image.read_some(dynamic.get(elf::DT_SYMTAB).unwrap_or_default(), size)?;
    Ok(records::<H::Sym>(&table).iter().map(|symbol| symbol.st_name(image.endian) as usize).collect())
}

fn encode(number: u64, size: usize, endian: Endianness) -> Vec<u8> {
    if endian.is_little_endian() {
        number.to_le_bytes()[..size].into()
    } else {
        number.to_be_bytes()[8 - size..].into()
    }
}
