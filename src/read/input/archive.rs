//! Lists a zip archive's members as an installer would see them.

use std::io::BufReader;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use zip::{CompressionMethod, ZipArchive};

use super::decoder::Method;
use super::entry::{Entry, Origin};
use super::file_type;
use super::member::{LOCAL_HEADER_SIZE, Location};
use super::metadata::Metadata;
use super::package::{Package, PackageKind};
use super::wheel;
use crate::support::{ErrorKind, Limits, ReadResult, Reader, Skip, Source, Unchecked, enforce, normalise};

pub fn open(
    name: &str,
    location: PathBuf,
    source: Arc<dyn Source>,
    limits: &Limits,
    unchecked: &mut Unchecked,
) -> ReadResult<Package> {
    let starts_as_zip = source.read_up_to(0, 2)? == b"PK";
    if file_type::is_tar(&*source)? {
        bail!(
            NotAnInput,
            "not a wheel: it is a tar archive; unpack it, or use zip. For an image, use `elfcheck doctor`"
        );
    }
    let archive = match ZipArchive::new(BufReader::with_capacity(16 << 10, Reader::new(&*source))) {
        // A cut-off archive can end in a stored zip, whose directory must not pass for its own.
        Ok(archive) if starts_as_zip && archive.offset() != 0 => {
            bail!(Corrupt, "the zip archive is truncated or damaged: its directory is misplaced");
        }
        // Only a launcher's `#!` line is known to hold nothing else.
        Ok(archive) if archive.offset() != 0 && source.read_up_to(0, 2)? != b"#!" => {
            bail!(NotAnInput, "not a wheel: it only ends in a zip archive; unpack it");
        }
        Ok(archive) => archive,
        Err(error) if starts_as_zip => {
            bail!(Corrupt, "the zip archive is truncated or damaged: {error}");
        }
        Err(_) => {
            bail!(NotAnInput, "not a wheel: it is {}", file_type::describe(&*source)?);
        }
    };
    enforce("the member count", archive.len() as u64, limits.members, "--max-members")?;
    if archive.has_duplicate_names() {
        let reason = "of members that share a name, all but the last, which is the one that pip installs";
        unchecked.skip(name, None, Skip::DuplicateMember, reason);
    }

    let mut entries = Vec::new();
    let mut extents = Vec::new();
    let (mut total_size, mut last_record) = (0u64, None);
    for index in 0..archive.len() {
        let member =
            archive.by_index_data(index).map_err(|error| ErrorKind::Corrupt.because(error.to_string()))?;
        last_record = last_record.max(Some(member.central_header_start()));
        let path = member.name().unwrap_or_else(|_| String::from_utf8_lossy(member.name_raw()));
        if escapes(&path) {
            let reason = "the member's name leads outside the installation folder; pip refuses such a wheel";
            unchecked.refuse(name, Some(&path), ErrorKind::UnsafePath.because(reason));
            continue;
        }
        if path.ends_with('/') {
            continue;
        }
        total_size = total_size.saturating_add(member.size());
        let what = || format!("with {path}, the inflated size in bytes");
        if total_size > limits.inflated_size {
            enforce(&what(), total_size, limits.inflated_size, "--max-inflated-size")?;
        }
        match method(member.compression(), member.encrypted()) {
            Err(reason) => unchecked.refuse(name, Some(&path), ErrorKind::Unsupported.because(reason)),
            Ok(method) => {
                let (header, compressed_size, size) =
                    (member.header_start(), member.compressed_size(), member.size());
                let location = Location { header, compressed_size, size, crc32: member.crc32(), method };
                extents.push((header, compressed_size.saturating_add(LOCAL_HEADER_SIZE), entries.len()));
                let origin = Origin::Archive(source.clone(), location);
                entries.push(Entry {
                    installed: wheel::installed_path(&path),
                    path: path.into(),
                    size,
                    origin,
                });
            }
        }
    }
    refuse_uncounted(&*source, archive.central_directory_start(), last_record)?;
    refuse_overlaps(extents, &entries)?;
    drop(archive);
    drop_overwritten(&mut entries);
    let metadata = Metadata::from_dist_info(name, &entries, unchecked);
    Ok(Package { metadata, entries, ..Package::empty(name, PackageKind::Wheel, location) })
}

fn method(compression: CompressionMethod, encrypted: bool) -> Result<Method, String> {
    match compression {
        _ if encrypted => Err("the member is encrypted".into()),
        CompressionMethod::STORE => Ok(Method::Stored),
        CompressionMethod::DEFLATE => Ok(Method::Deflate),
        CompressionMethod::BZIP2 => Ok(Method::Bzip2),
        CompressionMethod::LZMA => Ok(Method::Lzma),
        other => Err(format!("compression method {other} is not supported; repack the wheel with deflate")),
    }
}

fn escapes(path: &str) -> bool {
    let within_scheme = wheel::data_scheme(path).map_or(path, |(_, rest)| rest);
    path.starts_with('/') || normalise(within_scheme).is_none()
}

/// pip reads the directory to its end, whatever number the end record gives.
fn refuse_uncounted(source: &dyn Source, directory: u64, last_record: Option<u64>) -> ReadResult<()> {
    const RECORD_SIZE: u64 = 46;
    let mut next = directory;
    if let Some(start) = last_record {
        // The lengths of its name, its extra field and its comment.
        let lengths = source.read_up_to(start + 28, 6)?;
        let lengths = lengths.as_chunks().0.iter().map(|pair| u64::from(u16::from_le_bytes(*pair)));
        next = start + RECORD_SIZE + lengths.sum::<u64>();
    }
    if source.read_up_to(next, 4)? == b"PK\x01\x02" {
        bail!(
            Corrupt,
            "the zip archive is damaged: its directory holds more members than its end record counts"
        );
    }
    Ok(())
}

/// Members that share their bytes are how a small archive inflates without end.
fn refuse_overlaps(mut extents: Vec<(u64, u64, usize)>, entries: &[Entry]) -> ReadResult<()> {
    extents.sort_unstable();
    match extents.windows(2).find(|pair| pair[0].0.saturating_add(pair[0].1) > pair[1].0) {
        Some(pair) => Err(ErrorKind::Corrupt.because(format!(
            "the members {} and {} overlap",
            entries[pair[0].2].path, entries[pair[1].2].path
        ))),
        None => Ok(()),
    }
}

/// pip writes the root's files first and those under `.data` after them; the last write stays.
fn drop_overwritten(entries: &mut Vec<Entry>) {
    let mut winners = HashMap::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let rank = (wheel::data_scheme(&entry.path).is_some(), index);
        let winner = winners.entry(entry.installed.as_str()).or_insert(rank);
        *winner = rank.max(*winner);
    }
    if winners.len() == entries.len() {
        return;
    }
    let stays: HashSet<_> = winners.into_values().map(|(_, index)| index).collect();
    let numbered = std::mem::take(entries).into_iter().enumerate();
    *entries = numbered.filter(|(index, _)| stays.contains(index)).map(|(_, entry)| entry).collect();
}
