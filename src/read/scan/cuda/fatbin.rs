//! Fatbin containers: which device images a file holds. `docs/cuda.md` has the layout.

use std::ops::Range;

use super::target::{CudaTarget, ImageKind, TargetScope};
use crate::support::{ReadResult, Window};

/// The magic, version 1, and a header size of 16.
pub const CONTAINER_START: &[u8] = &[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
pub const CONTAINER_HEADER_SIZE: usize = 16;
const ENTRY_HEADER_SIZE: usize = 64;
/// The kind of entry in which `nvcc --concat` compresses several images together.
const CONCATENATED: u64 = 0x100;
/// Far more than the headers of one image for each GPU take.
const LONGEST_CONCATENATED_HEADER: u64 = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compression {
    None,
    Lz4,
    Zstd,
}

pub struct DeviceImage {
    pub target: CudaTarget,
    /// For PTX, the version of its instruction set.
    pub version: (u16, u16),
    pub compression: Compression,
    pub offset: u64,
    pub stored_size: u64,
    pub size: u64,
    /// The entry's size in the file, with its header.
    pub extent: u64,
    /// It was built with `-G`.
    pub is_debug: bool,
}

/// Hands on each image of the container at `start`, or `None` for an entry that it cannot read. Returns where
/// scanning resumes.
pub fn walk_container(
    window: &mut Window,
    start: u64,
    mut visit: impl FnMut(&mut Window, Option<DeviceImage>) -> ReadResult<()>,
) -> ReadResult<u64> {
    let file_size = window.source_size();
    let header = window.at(start, CONTAINER_HEADER_SIZE)?;
    let mut position = start + CONTAINER_HEADER_SIZE as u64;
    let end =
        number(header, 8, 8).and_then(|size| position.checked_add(size)).filter(|&end| end <= file_size);
    let Some(end) = end else { return Ok(start + CONTAINER_START.len() as u64) };
    while position < end {
        let header = window.at(position, ENTRY_HEADER_SIZE)?;
        let Some(payload) = payload(header, position, end) else { break };
        let images = match number(header, 0, 2) {
            Some(CONCATENATED) => {
                let size = (payload.start - position).min(LONGEST_CONCATENATED_HEADER);
                concatenated(window.at(position, size as usize)?, &payload, payload.end - position)
            }
            _ => image(header, header, &payload, payload.end - position).map(|image| vec![image]),
        };
        match images {
            Some(images) => images.into_iter().try_for_each(|image| visit(window, Some(image)))?,
            None => visit(window, None)?,
        }
        position = payload.end;
    }
    Ok(position)
}

/// The payload of the entry at `start`, with its padding. `None` where it runs past the container.
fn payload(header: &[u8], start: u64, end: u64) -> Option<Range<u64>> {
    let offset = start + number(header, 4, 4).filter(|&size| size >= ENTRY_HEADER_SIZE as u64)?;
    let next = offset.checked_add(number(header, 8, 8)?).filter(|&next| next <= end)?;
    (header.len() >= ENTRY_HEADER_SIZE).then_some(offset..next)
}

/// `own` is the header that describes the image, and `outer` the one that says how its payload is stored.
fn image(own: &[u8], outer: &[u8], payload: &Range<u64>, extent: u64) -> Option<DeviceImage> {
    let kind = match number(own, 0, 2)? {
        1 => ImageKind::Ptx,
        2 => ImageKind::Cubin,
        8 => ImageKind::Lto,
        _ => return None,
    };
    let flags = number(own, 40, 8)?;
    let scope = match flags {
        _ if flags & 0x10_0000 != 0 => TargetScope::Exact,
        _ if flags & 0x20_0000 != 0 => TargetScope::Family,
        _ => TargetScope::Plain,
    };
    let compression = match number(outer, 40, 8)? {
        flags if flags & 0x2000 != 0 => Compression::Lz4,
        flags if flags & 0x8000 != 0 => Compression::Zstd,
        _ => Compression::None,
    };
    let (offset, padded_size) = (payload.start, payload.end - payload.start);
    let (stored_size, size) = match compression {
        Compression::None => (padded_size, padded_size),
        _ => (number(outer, 16, 4)?.min(padded_size), number(outer, 56, 8)?),
    };
    let target = CudaTarget { kind, architecture: number(own, 28, 4)? as u32, scope };
    let version = (number(own, 26, 2)? as u16, number(own, 24, 2)? as u16);
    Some(DeviceImage {
        target,
        version,
        compression,
        offset,
        stored_size,
        size,
        extent,
        is_debug: flags & 2 != 0,
    })
}

/// The images of a concatenated entry, which share its payload. Options of varying length lie between their
/// headers, so each is known by its place in the content: where the one before it ends.
fn concatenated(outer: &[u8], payload: &Range<u64>, extent: u64) -> Option<Vec<DeviceImage>> {
    const FIRST_HEADER: usize = 72;
    let (count, mut images) = (number(outer, 64, 4)?, Vec::new());
    let (mut rest, mut content_end) = (outer.get(FIRST_HEADER..)?, 0u64);
    for _ in 0..count {
        let is_next = |at: &usize| {
            number(rest, at + 2, 2) == number(outer, 2, 2) && number(rest, at + 4, 4) == Some(content_end)
        };
        let start = (0..rest.len()).step_by(8).find(is_next)?;
        let own;
        (own, rest) = rest[start..].split_at_checked(ENTRY_HEADER_SIZE)?;
        content_end = content_end.checked_add(number(own, 8, 8)?)?;
        images.push(image(own, outer, payload, extent / count)?);
    }
    (count > 0 && number(outer, 56, 8) == Some(content_end)).then_some(images)
}

/// A little-endian number of `width` bytes.
pub fn number(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: u64 = 1;
    const CUBIN: u64 = 2;

    fn entry_of(kind: u64, architecture: u64, flags: u64, payload: u64) -> Vec<u8> {
        let mut bytes = vec![0; ENTRY_HEADER_SIZE + payload as usize];
        let fields = [(0, 2, kind), (4, 4, 64), (8, 8, payload), (16, 4, 5), (28, 4, architecture)];
        for (at, width, value) in fields.into_iter().chain([(40, 8, flags), (56, 8, 999)]) {
            bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        bytes
    }

    fn container(entries: &[Vec<u8>]) -> Vec<u8> {
        let body = entries.concat();
        [CONTAINER_START, &(body.len() as u64).to_le_bytes(), &body].concat()
    }

    fn index(file: &Vec<u8>) -> (Vec<DeviceImage>, u64) {
        let mut images = Vec::<DeviceImage>::new();
        let keep = |_: &mut Window, image| {
            images.extend(image);
            Ok(())
        };
        let end = walk_container(&mut Window::new(file), 0, keep).unwrap();
        (images, end)
    }

    #[test]
    fn each_entry_has_its_target_and_its_payload() {
        let file = container(&[
            entry_of(CUBIN, 80, 0, 8),
            entry_of(64, 80, 0, 8),
            entry_of(CUBIN, 90, 0x10_8000, 16),
            entry_of(PTX, 100, 0x20_2000, 8),
        ]);
        let (images, end) = index(&file);
        let targets: Vec<_> = images.iter().map(|image| image.target.to_string()).collect();
        assert_eq!(targets, ["sm_80", "sm_90a", "compute_100f"]);
        let places: Vec<_> =
            images.iter().map(|image| (image.offset, image.stored_size, image.size)).collect();
        assert_eq!(places, [(80, 8, 8), (224, 5, 999), (304, 5, 999)]);
        assert!(images[1].compression == Compression::Zstd && images[2].compression == Compression::Lz4);
        assert_eq!(end, file.len() as u64);
    }

    #[test]
    fn a_container_that_runs_past_the_file_is_only_its_magic() {
        let mut file = container(&[entry_of(CUBIN, 80, 0, 8)]);
        file.pop();
        let (images, end) = index(&file);
        assert!(images.is_empty() && end == CONTAINER_START.len() as u64);
    }

    #[test]
    fn an_entry_that_runs_past_its_container_ends_it() {
        let mut overlong = entry_of(CUBIN, 90, 0, 8);
        overlong[8] = 9;
        let (images, end) = index(&container(&[entry_of(CUBIN, 80, 0, 8), overlong]));
        assert!(images.len() == 1 && end == 88);
    }
}
