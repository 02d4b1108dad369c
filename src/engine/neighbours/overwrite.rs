//! ELF paths that two distributions own, with different content.

use std::collections::{HashMap, HashSet};

use crate::read::input::MismatchKind;
use crate::read::model::{DistributionId, FileId, Set};

pub struct Overwrite {
    /// The file that is on disk.
    pub file: FileId,
    pub loser: DistributionId,
    /// False where the file on disk matches neither distribution's record.
    pub is_winner_known: bool,
}

/// Also returns the files that are not on disk, since a later file has their path.
pub fn find(set: &Set) -> (Vec<Overwrite>, HashSet<FileId>) {
    let on_disk: HashMap<_, _> = set.files().map(|(id, file)| (&file.installed, id)).collect();
    let (mut overwrites, mut gone) = (Vec::new(), HashSet::new());
    let checksum = |id: FileId| set[set.owner(id)].checksum_of(&set[id]);
    for (id, earlier) in set.files() {
        let file = on_disk[&earlier.installed];
        if file != id {
            gone.insert(id);
            if earlier.size != set[file].size || checksum(id) != checksum(file) {
                overwrites.push(Overwrite { file, loser: set.owner(id), is_winner_known: true });
            }
        }
    }
    for (loser, distribution) in set.distributions() {
        for mismatches in distribution.package.mismatches.iter().filter(|mismatches| {
            matches!(mismatches.kind, MismatchKind::Overwritten | MismatchKind::Contested)
        }) {
            let is_winner_known = mismatches.kind == MismatchKind::Overwritten;
            overwrites.extend(on_disk.get(&mismatches.installed).map(|&file| Overwrite {
                file,
                loser,
                is_winner_known,
            }));
        }
    }
    // Loose files have no place of their own in an installation.
    let is_installed = |id: DistributionId| set[id].package.metadata.name.is_some();
    overwrites.retain(|each| is_installed(each.loser) && is_installed(set.owner(each.file)));
    (overwrites, gone)
}
