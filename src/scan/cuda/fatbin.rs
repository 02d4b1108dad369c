//! Fatbin containers: which device images a file holds. `docs/cuda.md` has the layout.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::libraries::TABLE;
use super::target::{Gpu, ImageKind, Scope, Target};
use super::{Version, toolkit};
use crate::elf::Section;
use crate::support::limits::{DEVICE_IMAGES, Limits};
use crate::support::source::{Source, Window, invalid};

/// The magic, version 1, and a header size of 16.
pub const CONTAINER_START: &[u8] = &[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const CONTAINER_HEADER_SIZE: usize = 16;
const ENTRY_HEADER_SIZE: usize = 64;
const RUNNABLE_SECTION: &str = ".nv_fatbin";
const RELOCATABLE_SECTION: &str = "__nv_relfatbin";
/// More kinds of image than any toolkit makes: sampling stops here.
const SAMPLED_KINDS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compression {
    None,
    Lz4,
    Zstd,
}

pub struct Image {
    target: Target,
    /// For PTX, the version of its instruction set.
    version: (u16, u16),
    pub compression: Compression,
    pub offset: u64,
    pub stored_size: u64,
    pub size: u64,
}

pub struct DeviceCode {
    /// What can run. `None` without section headers, which alone tell that from linker input.
    pub targets: Option<BTreeSet<Target>>,
    pub toolkits: BTreeSet<Version>,
}

/// Notes the images of the container at `start`, and returns where scanning resumes.
pub fn index_container(
    window: &mut Window,
    start: u64,
    file_size: u64,
    images: &mut Vec<Image>,
) -> io::Result<u64> {
    let header = window.at(start, CONTAINER_HEADER_SIZE)?;
    let mut position = start + CONTAINER_HEADER_SIZE as u64;
    let end =
        number(header, 8, 8).and_then(|size| position.checked_add(size)).filter(|&end| end <= file_size);
    let Some(end) = end else { return Ok(start + CONTAINER_START.len() as u64) };
    while position < end {
        let Some((image, next)) = entry(window.at(position, ENTRY_HEADER_SIZE)?, position, end) else {
            break;
        };
        if images.len() == DEVICE_IMAGES {
            return Err(invalid(format!("the device code is past the limit of {DEVICE_IMAGES} images")));
        }
        images.extend(image);
        position = next;
    }
    Ok(position)
}

/// An entry's image, where its kind is known, and the next entry's offset.
fn entry(header: &[u8], start: u64, end: u64) -> Option<(Option<Image>, u64)> {
    let header_size = number(header, 4, 4).filter(|&size| size >= ENTRY_HEADER_SIZE as u64)?;
    let (offset, padded_size) = (start + header_size, number(header, 8, 8)?);
    let next = offset.checked_add(padded_size).filter(|&next| next <= end)?;
    let kind = match number(header, 0, 2)? {
        1 => ImageKind::Ptx,
        2 => ImageKind::Cubin,
        8 => ImageKind::Lto,
        _ => return Some((None, next)),
    };
    let flags = number(header, 40, 8)?;
    let scope = match flags {
        _ if flags & 0x10_0000 != 0 => Scope::Exact,
        _ if flags & 0x20_0000 != 0 => Scope::Family,
        _ => Scope::Plain,
    };
    let compression = match flags {
        _ if flags & 0x2000 != 0 => Compression::Lz4,
        _ if flags & 0x8000 != 0 => Compression::Zstd,
        _ => Compression::None,
    };
    let (stored_size, size) = match compression {
        Compression::None => (padded_size, padded_size),
        _ => (number(header, 16, 4)?.min(padded_size), number(header, 56, 8)?),
    };
    let target = Target { kind, architecture: number(header, 28, 4)? as u32, scope };
    let version = (number(header, 26, 2)? as u16, number(header, 24, 2)? as u16);
    Some((Some(Image { target, version, compression, offset, stored_size, size }), next))
}

/// A little-endian number of `width` bytes.
pub fn number(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl DeviceCode {
    pub fn runs_on(&self, gpu: Gpu) -> Option<bool> {
        self.targets.as_ref().map(|targets| targets.iter().any(|target| target.runs_on(gpu)))
    }

    /// Those of NVIDIA's GPUs that it runs on.
    pub fn gpus(&self) -> Option<Vec<u32>> {
        let covered = TABLE.gpus.iter().copied().filter(|&gpu| self.runs_on(Gpu(gpu)) == Some(true));
        self.targets.is_some().then(|| covered.collect())
    }

    pub(super) fn classify(
        mut images: Vec<Image>,
        sections: Option<&[Section]>,
        source: &dyn Source,
        limits: &Limits,
    ) -> io::Result<Option<Self>> {
        let named =
            |name| sections?.iter().find(|section| section.name == name).map(|section| section.bytes.clone());
        let (runnable, relocatable) =
            (named(RUNNABLE_SECTION).unwrap_or_default(), named(RELOCATABLE_SECTION));
        let relocatable = relocatable.unwrap_or_default();
        if sections.is_some() {
            // Containers elsewhere are data, which the runtime never registers.
            images.retain(|image| runnable.contains(&image.offset) || relocatable.contains(&image.offset));
        }
        if images.is_empty() {
            // A section that holds nothing readable is device code all the same, of unknown kind.
            return Ok((runnable.end - runnable.start > CONTAINER_HEADER_SIZE as u64)
                .then(|| Self { targets: None, toolkits: BTreeSet::new() }));
        }
        let runs = |image: &&Image| runnable.contains(&image.offset);
        let targets = sections.map(|_| images.iter().filter(runs).map(|image| image.target).collect());
        Ok(Some(Self { targets, toolkits: toolkits(&images, source, limits)? }))
    }
}

/// Reads one cubin of each kind. The first ones lie together, so they cost one seek.
fn toolkits(images: &[Image], source: &dyn Source, limits: &Limits) -> io::Result<BTreeSet<Version>> {
    let mut samples = BTreeMap::new();
    let mut ptx_versions = BTreeSet::new();
    for image in images {
        match image.target.kind {
            ImageKind::Cubin if samples.len() < SAMPLED_KINDS => {
                samples.entry((image.target, image.compression, image.version)).or_insert(image);
            }
            ImageKind::Ptx => ptx_versions.extend(toolkit::of_ptx(image.version)),
            _ => {}
        }
    }
    let mut samples: Vec<_> = samples.into_values().collect();
    samples.sort_by_key(|image| image.offset);
    let mut toolkits = BTreeSet::new();
    let mut budget = limits.fatbin_size;
    for image in samples {
        toolkits.extend(toolkit::of_cubin(image, source, &mut budget)?);
    }
    // PTX gives the major alone, which adds nothing beside a cubin of that major.
    ptx_versions.retain(|ptx| toolkits.iter().all(|known: &Version| known.major != ptx.major));
    Ok(&toolkits | &ptx_versions)
}
