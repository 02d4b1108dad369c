//! Holds a wheel's RECORD to its members.

use foldhash::HashMap;
use rayon::prelude::*;
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::entry::Entry;
use super::package::Package;
use super::record_row::{self, encode_digest};
use super::wheel::{dist_info_files, installed_path};
use crate::support::{ReadResult, pieces};

#[apply(choice)]
pub enum RecordFault {
    NoRecord,
    Unlisted,
    Absent,
    Size,
    Hash,
}

/// Each with the path of a member.
pub fn record_faults(wheel: &Package, with_hashes: bool) -> Vec<(RecordFault, String)> {
    let record = dist_info_files(&wheel.entries, "RECORD").next();
    let Some((record, bytes)) = record.and_then(|entry| Some((entry, entry.read_metadata().ok()?))) else {
        return vec![(RecordFault::NoRecord, "RECORD".into())];
    };
    let (mut faults, mut hashed) = (Vec::new(), Vec::new());
    let mut members: HashMap<_, _> =
        wheel.entries.iter().map(|entry| (&*entry.installed, (entry, false))).collect();
    for [path, digest, size] in record_row::rows(&String::from_utf8_lossy(&bytes)).filter_map(|(_, row)| row)
    {
        let Some((entry, is_listed)) = members.get_mut(&*installed_path(&path)) else {
            // Some tools list folders.
            if !path.ends_with('/') {
                faults.push((RecordFault::Absent, path));
            }
            continue;
        };
        *is_listed = true;
        if entry.path != path || path == record.path {
            continue;
        }
        if !size.is_empty() && size.parse() != Ok(entry.size) {
            faults.push((RecordFault::Size, path));
        } else if with_hashes {
            hashed.push((*entry, digest));
        }
    }
    let is_own_or_signature =
        |entry: &Entry| matches!(entry.path.strip_prefix(&record.path), Some("" | ".jws" | ".p7s"));
    let unlisted =
        members.into_values().filter(|(entry, is_listed)| !is_listed && !is_own_or_signature(entry));
    faults.extend(unlisted.map(|(entry, _)| (RecordFault::Unlisted, entry.path.clone())));
    let differing = hashed.into_par_iter().filter(|(entry, digest)| !has_digest(entry, digest));
    faults.par_extend(differing.map(|(entry, _)| (RecordFault::Hash, entry.path.clone())));
    faults.sort();
    faults
}

fn has_digest(entry: &Entry, recorded: &str) -> bool {
    let (algorithm, wanted) = recorded.split_once('=').unwrap_or_default();
    let found = match algorithm {
        "sha256" => digest::<Sha256>(entry),
        "sha384" => digest::<Sha384>(entry),
        "sha512" => digest::<Sha512>(entry),
        _ => return false,
    };
    found.is_ok_and(|found| found == wanted.trim_end_matches('='))
}

fn digest<Hasher: Digest>(entry: &Entry) -> ReadResult<String> {
    let (source, mut hasher) = (entry.open()?, Hasher::new());
    for piece in pieces(&*source, 0..source.size()) {
        hasher.update(&piece?);
    }
    Ok(encode_digest(hasher))
}
