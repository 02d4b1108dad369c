//! Symbol versions: those that a file needs from others, and those that it defines.

use std::collections::{HashMap, HashSet};

use object::pod::Pod;
use object::read::elf::FileHeader;
use object::{Endianness, elf};

use super::defect::{Defect, DefectKind};
use super::dynamic::Dynamic;
use super::image::{MappedElf, records};
use crate::support::{ErrorKind, ReadResult, VERSION_ENTRIES};

#[derive(Clone)]
pub struct VersionNeed {
    pub library: String,
    pub version: String,
    pub weak: bool,
    /// What the symbols that need this version hold in `Symbol::version_index`.
    pub index: u16,
}

/// Records are chained by relative offsets. The loader follows those and ignores the counts.
struct Chains {
    bytes: Vec<u8>,
    visited: usize,
}

impl Chains {
    fn open<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>, address: u64) -> ReadResult<Self> {
        Ok(Self { bytes: image.read_some(address, 256 << 10)?, visited: 0 })
    }

    /// The records from `offset` on, each with its own offset. `None` where the chain leaves the table.
    fn follow<T: Pod>(
        &mut self,
        mut offset: usize,
        next: impl Fn(&T) -> u32,
    ) -> ReadResult<Option<Vec<(usize, T)>>> {
        let mut chain = Vec::new();
        while let Some(record) = self.bytes.get(offset..).and_then(|rest| records::<T>(rest).first()) {
            self.visited += 1;
            if self.visited > VERSION_ENTRIES {
                bail!(PastLimit, "a version chain is past the limit of {VERSION_ENTRIES} entries");
            }
            chain.push((offset, *record));
            match next(record) {
                0 => return Ok(Some(chain)),
                step => offset = offset.saturating_add(step as usize),
            }
        }
        Ok(None)
    }
}

#[derive(Default)]
pub struct SymbolVersions {
    pub needs: Vec<VersionNeed>,
    /// Each defined version with its index.
    pub definitions: Vec<(u16, String)>,
    /// The definition that names the file itself, and is no version of any symbol.
    pub base: Option<String>,
}

impl SymbolVersions {
    pub fn names_by_index(&self) -> HashMap<u16, String> {
        let needs = self.needs.iter().map(|need| (need.index, need.version.clone()));
        needs.chain(self.definitions.iter().cloned()).collect()
    }
}

pub fn read<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
    needed: &HashSet<&String>,
    defects: &mut Vec<Defect>,
) -> ReadResult<SymbolVersions> {
    let mut versions = SymbolVersions::default();
    if let Some(address) = dynamic.get(elf::DT_VERNEED) {
        match read_needs(Chains::open(image, address)?, image.endian, dynamic, needed, defects)? {
            None => defects.push(Defect::unmapped("the chain of version needs loops back or")),
            Some(needs) => versions.needs = needs,
        }
    }
    if let Some(address) = dynamic.get(elf::DT_VERDEF) {
        match read_definitions(Chains::open(image, address)?, image.endian, dynamic, defects)? {
            None => defects.push(Defect::unmapped("the chain of version definitions loops back or")),
            Some(defined) => versions = SymbolVersions { needs: versions.needs, ..defined },
        }
    }
    Ok(versions)
}

/// The string offsets that version records hold.
#[derive(Default)]
pub struct VersionStrings {
    /// For each needed library, the address of its `vn_file` field and the offset of its name.
    pub libraries: Vec<(u64, u64)>,
    pub versions: Vec<u64>,
}

pub fn strings<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
) -> ReadResult<VersionStrings> {
    let (endian, mut found) = (image.endian, VersionStrings::default());
    let broken = || ErrorKind::Corrupt.because("a chain of versions leaves its table");
    if let Some(address) = dynamic.get(elf::DT_VERNEED) {
        let mut chains = Chains::open(image, address)?;
        for (at, need) in chains
            .follow(0, |need: &elf::Verneed<Endianness>| need.vn_next.get(endian))?
            .ok_or_else(broken)?
        {
            let field = at + std::mem::offset_of!(elf::Verneed<Endianness>, vn_file);
            found.libraries.push((address.wrapping_add(field as u64), need.vn_file.get(endian).into()));
            let first = at.saturating_add(need.vn_aux.get(endian) as usize);
            let names = chains
                .follow(first, |aux: &elf::Vernaux<Endianness>| aux.vna_next.get(endian))?
                .ok_or_else(broken)?;
            found.versions.extend(names.iter().map(|(_, aux)| u64::from(aux.vna_name.get(endian))));
        }
    }
    if let Some(address) = dynamic.get(elf::DT_VERDEF) {
        let mut chains = Chains::open(image, address)?;
        for (at, definition) in
            chains.follow(0, |each: &elf::Verdef<Endianness>| each.vd_next.get(endian))?.ok_or_else(broken)?
        {
            let first = at.saturating_add(definition.vd_aux.get(endian) as usize);
            let names = chains
                .follow(first, |aux: &elf::Verdaux<Endianness>| aux.vda_next.get(endian))?
                .ok_or_else(broken)?;
            found.versions.extend(names.iter().map(|(_, aux)| u64::from(aux.vda_name.get(endian))));
        }
    }
    Ok(found)
}

fn read_needs(
    mut chains: Chains,
    endian: Endianness,
    dynamic: &Dynamic,
    needed: &HashSet<&String>,
    defects: &mut Vec<Defect>,
) -> ReadResult<Option<Vec<VersionNeed>>> {
    let Some(needs) = chains.follow(0, |need: &elf::Verneed<Endianness>| need.vn_next.get(endian))? else {
        return Ok(None);
    };
    if needs[0].1.vn_version.get(endian) != 1 {
        defects.push(DefectKind::BadVersion.with("the version needs are of an unknown format"));
    }
    let mut found = Vec::new();
    for (offset, need) in needs {
        let file_offset = need.vn_file.get(endian).into();
        let Some(library) = dynamic.name("a version need", file_offset, defects)? else { continue };
        if !needed.contains(&library) {
            let detail = format!("a version need names {library}, which is not in DT_NEEDED");
            let library = Some(library.clone());
            defects.push(Defect { library, ..DefectKind::VersionNeedWithoutLibrary.with(detail) });
        }
        let first = offset.saturating_add(need.vn_aux.get(endian) as usize);
        let Some(versions) =
            chains.follow(first, |aux: &elf::Vernaux<Endianness>| aux.vna_next.get(endian))?
        else {
            return Ok(None);
        };
        for (_, aux) in versions {
            let version = dynamic.name("a version need", aux.vna_name.get(endian).into(), defects)?;
            let hash = aux.vna_hash.get(endian);
            if let Some(name) =
                version.as_ref().filter(|name| name.is_ascii() && elf::hash(name.as_bytes()) != hash)
            {
                defects
                    .push(DefectKind::BadVersion.with(format!("the version need {name} has a wrong hash")));
            }
            // Read again, so that each copy counts against the limit on names.
            let library = dynamic.name("a version need", file_offset, defects)?;
            found.extend(library.zip(version).map(|(library, version)| VersionNeed {
                library,
                version,
                weak: aux.vna_flags.get(endian).0 & elf::VER_FLG_WEAK.0 != 0,
                index: aux.vna_other.get(endian).0 & 0x7fff,
            }));
        }
    }
    Ok(Some(found))
}

fn read_definitions(
    mut chains: Chains,
    endian: Endianness,
    dynamic: &Dynamic,
    defects: &mut Vec<Defect>,
) -> ReadResult<Option<SymbolVersions>> {
    let Some(definitions) =
        chains.follow(0, |definition: &elf::Verdef<Endianness>| definition.vd_next.get(endian))?
    else {
        return Ok(None);
    };
    let mut defined = SymbolVersions::default();
    for (offset, definition) in definitions {
        let first = offset.saturating_add(definition.vd_aux.get(endian) as usize);
        let Some((_, aux)) =
            chains.follow(first, |_: &elf::Verdaux<Endianness>| 0)?.and_then(|mut one| one.pop())
        else {
            return Ok(None);
        };
        let name = dynamic.name("a version definition", aux.vda_name.get(endian).into(), defects)?;
        if definition.vd_flags.get(endian).0 & elf::VER_FLG_BASE.0 == 0 {
            defined.definitions.extend(name.map(|name| (definition.vd_ndx.get(endian).0, name)));
        } else {
            defined.base = name;
        }
    }
    Ok(Some(defined))
}
