//! The symbol hash tables, through which the loader finds every definition.

use object::read::elf::FileHeader;
use object::{Endianness, U32, U64, elf};

use super::dynamic::Dynamic;
use super::image::{MappedElf, records};
use super::relocations::RelocationSummary;
use crate::support::ReadResult;

/// No dynamic entry gives the number of symbols; the hash tables imply it.
pub fn symbol_count<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
    survey: &RelocationSummary,
) -> ReadResult<Option<u64>> {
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
    Ok(Some(survey.symbols.last().map_or(0, |&last| u64::from(last) + 1)))
}

/// Whether the GNU hash table, if there is one, leads from a name to this index in the symbol table.
pub fn finds<H: FileHeader<Endian = Endianness>>(
    image: &MappedElf<H>,
    dynamic: &Dynamic,
    name: &[u8],
    position: u64,
) -> ReadResult<bool> {
    let Some(address) = dynamic.get(elf::DT_GNU_HASH) else { return Ok(true) };
    let word = |offset: u64| -> ReadResult<u64> {
        let bytes = image.read_some(address.wrapping_add(offset), 4)?;
        Ok(records::<U32<Endianness>>(&bytes).first().map_or(0, |word| word.get(image.endian).into()))
    };
    let (buckets, first_hashed, bloom_words) = (word(0)?, word(4)?, word(8)?);
    if buckets == 0 || !bloom_words.is_power_of_two() || position < first_hashed {
        return Ok(false);
    }
    let (hash, buckets_at) = (u64::from(elf::gnu_hash(name)), 16 + bloom_words * size_of::<H::Word>() as u64);
    let chain_start = word(buckets_at + hash % buckets * 4)?;
    Ok((1..=position).contains(&chain_start)
        && word(buckets_at + (buckets + position - first_hashed) * 4)? | 1 == hash | 1)
}
