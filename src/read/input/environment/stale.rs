//! The `.dist-info` of a version that is no longer installed, as `pip install --target DIR --upgrade` leaves.

use std::cmp::Reverse;

use pep508_rs::pep440_rs::Version;

use super::collector::is_source;
use super::record::{Owner, RecordedFile, digest_of};
use crate::read::input::files::Files;
use crate::support::{Skip, Unchecked, gather};

/// Of a project's records in one site folder, keeps the one that describes the files on disk.
pub fn without_stale(files: &Files, owners: Vec<Owner>, unchecked: &mut Unchecked) -> Vec<Owner> {
    let mut current = Vec::new();
    for (_, mut namesakes) in gather(owners.into_iter().map(|owner| (owner.project(), owner))) {
        if namesakes.len() > 1 {
            namesakes.sort_by_cached_key(|owner| Reverse(likelihood(files, owner)));
        }
        let mut kept = namesakes.remove(0);
        kept.package.installation.has_stale_record = !namesakes.is_empty();
        for stale in namesakes {
            let reason =
                format!("its record is left over, and the files are those of {}", kept.package.label());
            unchecked.skip(&stale.package.name, None, Skip::StaleRecord, reason);
        }
        current.push(kept);
    }
    current
}

/// The greatest is the installed one. A file that is gone tells nothing, since that one may have lost it too.
fn likelihood(files: &Files, owner: &Owner) -> impl Ord + use<> {
    let replaced = owner.claims.iter().filter(|claim| is_replaced(files, claim)).count();
    let version = owner.package.metadata.version.as_ref().and_then(|text| text.parse::<Version>().ok());
    (!owner.claims.is_empty(), Reverse(replaced), version)
}

/// Two versions may differ in one digit, so sources are hashed. Libraries are too large for that.
fn is_replaced(files: &Files, claim: &RecordedFile) -> bool {
    let Ok(file) = files.file(&claim.path, "") else { return false };
    if claim.size.is_some_and(|recorded| recorded != file.size) {
        return true;
    }
    is_source(&claim.path) && claim.digest.is_some() && claim.digest != digest_of(&file).ok()
}
