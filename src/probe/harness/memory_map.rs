//! A child's memory map and GOT: which files it holds, and where their CUDA imports are written.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;

use crate::read::elf::slots;
use crate::read::model::File;
use crate::support::{DiskFile, Limits, file_name};

pub struct MemoryMap(Vec<MappedRange>);

struct MappedRange {
    addresses: Range<u64>,
    readable: bool,
    path: String,
}

impl MemoryMap {
    pub fn parse(text: &str) -> Self {
        let region = |line: &str| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
            Some(MappedRange {
                addresses,
                readable: rest.starts_with('r'),
                path: rest[rest.find('/')?..].into(),
            })
        };
        Self(text.lines().filter_map(region).collect())
    }

    /// Each mapped file once, in the order of their names.
    pub fn paths(&self) -> Vec<&str> {
        let paths = self.0.iter().map(|region| region.path.as_str());
        paths.sorted_by_key(|path| (file_name(path), *path)).dedup().collect()
    }

    pub fn file_at(&self, address: u64) -> Option<&str> {
        self.0.iter().find(|region| region.addresses.contains(&address)).map(|region| region.path.as_str())
    }

    /// The name and the GOT address of each CUDA function that a file calls, its own hooks too. It is mapped
    /// from `path`.
    pub fn cuda_slots(&self, file: &File, path: &str, limits: &Limits) -> Vec<(String, u64)> {
        let imports = file
            .cuda
            .api_symbols(&file.elf)
            .map(|(symbol, _)| symbol)
            .filter(|symbol| !symbol.defined || (symbol.looked_up && file.cuda.identity.is_none()));
        let mut names: HashMap<_, _> = imports.map(|symbol| (symbol.position, symbol.text())).collect();
        let regions: Vec<_> = self.0.iter().filter(|region| region.path == path).collect();
        let Some(first) = regions.first().filter(|_| !names.is_empty()) else { return Vec::new() };
        let slots = DiskFile::open(path.as_ref())
            .and_then(|source| slots::of_symbols(&source, limits))
            .unwrap_or_default();
        let is_readable = |at: u64| {
            regions.iter().any(|region| {
                region.readable && (region.addresses.start..region.addresses.end - 7).contains(&at)
            })
        };
        let mut found = Vec::new();
        for slot in slots {
            let address = first.addresses.start.wrapping_add(slot.offset);
            if is_readable(address)
                && let Some(name) = names.remove(&slot.symbol)
            {
                found.push((name, address));
            }
        }
        found.sort();
        found
    }
}
