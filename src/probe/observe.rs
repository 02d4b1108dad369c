//! Reads a child's memory map and GOT: which of NVIDIA's files it holds, and where each CUDA import points.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use crate::elf::relocations;
use crate::model::File;
use crate::scan::cuda::Identity;
use crate::scan::cuda::libraries::{self, Role};
use crate::scan::read_elf;
use crate::support::library_name::{LibraryName, is_library_path};
use crate::support::limits::Limits;
use crate::support::source::{DiskFile, Source};

/// Stubs and runtimes are far smaller, so larger files are judged by name and need not be read.
const LARGEST_READ: u64 = 4 << 20;

pub struct MemoryMap(Vec<Region>);

struct Region {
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
            Some(Region { addresses, readable: rest.starts_with('r'), path: rest[rest.find('/')?..].into() })
        };
        Self(text.lines().filter_map(region).collect())
    }

    /// Each mapped file once, in the order of their names.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths: Vec<_> = self.0.iter().map(|region| region.path.as_str()).collect();
        paths.sort_unstable_by_key(|path| (crate::support::pattern::file_name(path), *path));
        paths.dedup();
        paths
    }

    pub fn file_at(&self, address: u64) -> Option<&str> {
        self.0.iter().find(|region| region.addresses.contains(&address)).map(|region| region.path.as_str())
    }

    /// The name and the GOT address of each CUDA import of a file that is mapped from `path`.
    pub fn cuda_slots(&self, file: &File, path: &str, limits: &Limits) -> Vec<(String, u64)> {
        let imports =
            file.cuda.api_symbols(&file.elf).map(|(symbol, _)| symbol).filter(|symbol| !symbol.defined);
        let mut names: HashMap<_, _> = imports.map(|symbol| (symbol.position, symbol.text())).collect();
        let regions: Vec<_> = self.0.iter().filter(|region| region.path == path).collect();
        let Some(first) = regions.first().filter(|_| !names.is_empty()) else { return Vec::new() };
        let slots = DiskFile::open(path.as_ref())
            .and_then(|source| relocations::slots(&source, limits))
            .unwrap_or_default();
        let is_readable = |at: u64| {
            regions.iter().any(|region| {
                region.readable && (region.addresses.start..region.addresses.end - 7).contains(&at)
            })
        };
        let located = slots.iter().map(|slot| (slot.symbol, first.addresses.start.wrapping_add(slot.offset)));
        let mut found: Vec<_> = located
            .filter(|(_, at)| is_readable(*at))
            .filter_map(|(symbol, at)| Some((names.remove(&symbol)?, at)))
            .collect();
        found.sort();
        found
    }
}

/// What a file is, and for a runtime its major.
pub type Recognised = Option<(Identity, Option<u32>)>;

#[derive(Default)]
pub struct Recogniser(RefCell<HashMap<String, Recognised>>);

impl Recogniser {
    pub fn recognise(&self, path: &str) -> Recognised {
        *self.0.borrow_mut().entry(path.into()).or_insert_with(|| recognise(path))
    }

    pub fn is_stub(&self, path: &Path) -> bool {
        matches!(self.recognise(&path.to_string_lossy()), Some((Identity::Stub, _)))
    }
}

fn recognise(path: &str) -> Recognised {
    // Device nodes are mapped too, and opening one is not harmless.
    let source = DiskFile::open(Some(Path::new(path)).filter(|path| path.is_file())?).ok()?;
    if source.size() <= LARGEST_READ {
        let (_, cuda) = read_elf(&source, path, &Limits::default(), &[]).ok()?;
        return cuda.identity_and_major();
    }
    let is_driver =
        is_library_path(path) && libraries::role_of(&LibraryName::parse(path)) == Some(Role::Driver);
    is_driver.then_some((Identity::Driver, None))
}
