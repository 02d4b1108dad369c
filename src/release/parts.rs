//! Gives every byte of a file one cause, and finds the members that are copies of each other.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use crate::read::input::{Entry, Package};
use crate::read::model::File;
use crate::read::scan::cuda::{Compression, RELOCATABLE_SECTION, RUNNABLE_SECTION};
use crate::read::scan::hip;

#[apply(choice)]
pub enum PartKind {
    Nvidia,
    Amd,
    /// Headers, padding, linker input, and what could not be read.
    OtherDeviceCode,
    Debug,
    Symbols,
    HostCode,
    /// Members that are not ELF.
    OtherMembers,
}

pub struct Part {
    pub cause: PartKind,
    /// For device code, such as `sm_90a` or `gfx1100`.
    pub target: Option<String>,
    pub size: u64,
    /// How many of these bytes are compressed already, and so shrink little in a wheel.
    pub packed: u64,
    pub is_estimate: bool,
}

/// Their sizes add up to the file's, whatever its headers claim.
pub fn parts(file: &File) -> Vec<Part> {
    let part = |cause, size| Part { cause, target: None, size, packed: 0, is_estimate: false };
    let mut by_target = BTreeMap::new();
    for image in file
        .cuda
        .device_code
        .iter()
        .flat_map(|code| code.objects.iter().flatten())
        .flat_map(|object| &object.images)
    {
        let sum = by_target
            .entry(image.target)
            .or_insert_with(|| Part { target: Some(image.target.to_string()), ..part(PartKind::Nvidia, 0) });
        sum.size += image.extent;
        sum.packed += if image.compression == Compression::None { 0 } else { image.extent };
    }
    let mut parts = Vec::from_iter(by_target.into_values());
    if let Some(hip) = &file.hip {
        let packed = |size| if hip.is_compressed { size } else { 0 };
        let amd = |(target, &size): (&String, &u64)| Part {
            cause: PartKind::Amd,
            target: Some(target.clone()),
            size,
            packed: packed(size),
            is_estimate: hip.is_compressed,
        };
        parts.extend(hip.targets.iter().map(amd));
    }
    let sections = |is_wanted: fn(&str) -> bool| {
        let wanted = file
            .elf
            .sections
            .as_deref()
            .into_iter()
            .flatten()
            .filter(|section| !section.is_placeholder && is_wanted(&section.name));
        wanted.fold(0u64, |sum, section| sum.saturating_add(section.bytes.end - section.bytes.start))
    };
    let targeted = parts.iter().fold(0u64, |sum, part| sum.saturating_add(part.size));
    parts.extend([
        part(
            PartKind::OtherDeviceCode,
            sections(|name| [RUNNABLE_SECTION, RELOCATABLE_SECTION, hip::SECTION].contains(&name))
                .saturating_sub(targeted),
        ),
        part(PartKind::Debug, sections(|name| name.starts_with(".debug_") || name.starts_with(".zdebug_"))),
        part(PartKind::Symbols, sections(|name| [".symtab", ".strtab"].contains(&name))),
        part(
            if file.elf.kind.runs_on_host() { PartKind::HostCode } else { PartKind::OtherMembers },
            u64::MAX,
        ),
    ]);
    let mut left = file.size;
    for part in &mut parts {
        part.size = part.size.min(left);
        part.packed = part.packed.min(part.size);
        left -= part.size;
    }
    parts.retain(|part| part.size > 0);
    parts
}

/// For each member that has the size and the checksum of an earlier one, that one. Empty members are no
/// copies.
pub fn copies(package: &Package, smallest: u64) -> Vec<(&Entry, &Entry)> {
    let counts = package.entries.iter().counts_by(|entry| entry.size);
    let (mut firsts, mut copies) = (HashMap::new(), Vec::new());
    for entry in
        package.entries.iter().filter(|entry| entry.size >= smallest.max(1) && counts[&entry.size] > 1)
    {
        let Some(checksum) = entry.checksum().or_else(|| entry.compute_checksum().ok()) else { continue };
        let first = *firsts.entry((entry.size, checksum)).or_insert(entry);
        copies.extend((!std::ptr::eq(first, entry)).then_some((entry, first)));
    }
    copies
}
