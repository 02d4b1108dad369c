//! The dynamic section: names, search paths, and where the other tables are.

use std::cell::Cell;

use object::Endianness;
use object::elf::{self, DynamicTag};
use object::read::elf::{Dyn, FileHeader};

use super::defect::{Defect, DefectKind};
use super::image::{MappedElf, records, string_at, text};
use crate::support::{ALL_NAMES_SIZE, DYNAMIC_ENTRIES, NAME_SIZE, ReadResult};

pub struct Dynamic {
    pub entries: Vec<(DynamicTag, u64)>,
    pub strings: Vec<u8>,
    /// Entries may all point at one huge string, so copies are counted.
    copied: Cell<usize>,
}

impl Dynamic {
    /// `None`, with a defect where one is due, when there is no dynamic section to read.
    pub fn open<H: FileHeader<Endian = Endianness>>(
        image: &MappedElf<H>,
        defects: &mut Vec<Defect>,
    ) -> ReadResult<Option<Self>> {
        let Some(mut dynamic) = Self::without_strings(image, defects)? else { return Ok(None) };
        let Some(address) = dynamic.get(elf::DT_STRTAB) else {
            defects.push(DefectKind::MissingTable.with("the file has no DT_STRTAB"));
            return Ok(None);
        };
        let strings = match dynamic.get(elf::DT_STRSZ) {
            Some(size) => image.read_table("the string table", address, size)?,
            None => Some(image.read_some(address, image.limits.table_size)?),
        };
        let Some(strings) = strings else {
            defects.push(Defect::unmapped("the string table"));
            return Ok(None);
        };
        dynamic.strings = strings;
        Ok(Some(dynamic))
    }

    /// For a reader of addresses alone, since the string table can take megabytes.
    pub fn without_strings<H: FileHeader<Endian = Endianness>>(
        image: &MappedElf<H>,
        defects: &mut Vec<Defect>,
    ) -> ReadResult<Option<Self>> {
        let Some(segment) = image.segment(elf::PT_DYNAMIC) else { return Ok(None) };
        // The loader reads to DT_NULL whatever size the segment declares.
        let mut entries = Vec::new();
        let entry_size = size_of::<H::Dyn>() as u64;
        let mut ended = false;
        while !ended {
            let address = segment.address.wrapping_add(entries.len() as u64 * entry_size);
            let bytes = image.read_some(address, 64 * entry_size)?;
            let batch = records::<H::Dyn>(&bytes);
            let before = entries.len();
            let pairs =
                batch.iter().map(|entry| (entry.d_tag(image.endian), entry.d_val(image.endian).into()));
            entries.extend(pairs.take_while(|(tag, _)| *tag != elf::DT_NULL));
            ended = entries.len() - before < 64;
            if batch.is_empty() && before == 0 {
                defects.push(Defect::unmapped("the dynamic section"));
                return Ok(None);
            }
            if entries.len() > DYNAMIC_ENTRIES {
                bail!(PastLimit, "the dynamic section is past the limit of {DYNAMIC_ENTRIES} entries");
            }
        }
        Ok(Some(Self { entries, strings: Vec::new(), copied: Cell::new(0) }))
    }

    /// Of a tag that occurs twice, the last wins.
    pub fn get(&self, wanted: DynamicTag) -> Option<u64> {
        self.all(wanted).next_back()
    }

    fn all(&self, wanted: DynamicTag) -> impl DoubleEndedIterator<Item = u64> {
        self.entries.iter().filter(move |(tag, _)| *tag == wanted).map(|(_, value)| *value)
    }

    /// The string at `offset`, or a defect that names its `holder`.
    pub fn name(&self, holder: &str, offset: u64, defects: &mut Vec<Defect>) -> ReadResult<Option<String>> {
        let name = string_at(&self.strings, offset);
        let scanned = name.map_or(self.strings.len().saturating_sub(offset as usize), <[u8]>::len);
        self.copied.set(self.copied.get() + scanned);
        if self.copied.get() > ALL_NAMES_SIZE {
            bail!(PastLimit, "library and version names are past the limit of {ALL_NAMES_SIZE} bytes");
        }
        if name.is_some_and(|name| name.len() > NAME_SIZE) {
            bail!(PastLimit, "{holder} is past the limit of {NAME_SIZE} bytes");
        }
        if name.is_none() {
            let detail = format!("{holder} has the offset {offset:#x}, outside the string table");
            defects.push(DefectKind::BadStringOffset.with(detail));
        }
        Ok(name.map(text))
    }

    pub fn names(&self, holder: &str, tag: DynamicTag, defects: &mut Vec<Defect>) -> ReadResult<Vec<String>> {
        self.all(tag).filter_map(|offset| self.name(holder, offset, defects).transpose()).collect()
    }
}
