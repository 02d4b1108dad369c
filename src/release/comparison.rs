//! One input beside its earlier edition.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::difference::{Difference, OldPaths, differences};
use super::pairing::{member_key, pair};
use super::parts::PartKind;
use super::snapshot::Snapshot;
use super::summary::Summary;
use super::weight::{MemberSize, Weight};

/// The JSON keys are released, and must not change.
#[derive(Serialize)]
pub struct Comparison {
    pub old: String,
    pub new: String,
    pub changes: Vec<Difference>,
    pub size: Growth,
    pub compressed_size: Option<Growth>,
    /// The members whose size changed, ordered by growth. A member goes by its new path, if it has one.
    pub members: Vec<MemberGrowth>,
    pub causes: Vec<CauseGrowth>,
}

/// Sizes in bytes. The side that lacks the item has no size.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Growth {
    pub before: u64,
    pub after: u64,
}

#[derive(Serialize)]
pub struct MemberGrowth {
    pub path: String,
    #[serde(flatten)]
    pub size: Growth,
    pub compressed_size: Option<Growth>,
}

#[derive(Serialize)]
pub struct CauseGrowth {
    pub cause: PartKind,
    pub target: Option<String>,
    #[serde(flatten)]
    pub size: Growth,
}

impl Growth {
    pub fn bytes(self) -> i128 {
        i128::from(self.after) - i128::from(self.before)
    }
}

impl Comparison {
    pub fn of(old: &Snapshot, new: &Snapshot) -> Self {
        let (Summary { weighs: before, .. }, Summary { weighs: after, .. }) = (&old.summary, &new.summary);
        let pairs = pair_members(before, after);
        let paths: OldPaths = pairs
            .iter()
            .filter_map(|[old, new]| Some(((*new)?.path.as_str(), (*old)?.path.as_str())))
            .collect();
        let compressed_size =
            before.compressed_size.zip(after.compressed_size).map(|(before, after)| Growth { before, after });
        let member = |sides: &[Option<&MemberSize>; 2]| {
            let growth = |read: fn(&MemberSize) -> u64| Growth {
                before: sides[0].map_or(0, read),
                after: sides[1].map_or(0, read),
            };
            let compressed_size =
                compressed_size.map(|_| growth(|member| member.compressed_size.unwrap_or(0)));
            Some(MemberGrowth {
                path: sides[1].or(sides[0])?.path.clone(),
                size: growth(|member| member.size),
                compressed_size,
            })
        };
        let mut members =
            Vec::from_iter(pairs.iter().filter_map(member).filter(|member| member.size.bytes() != 0));
        members.sort_by_key(|member| Reverse(member.size.bytes()));
        Self {
            old: old.summary.input.clone(),
            new: new.summary.input.clone(),
            changes: differences(old, new, &paths),
            size: Growth { before: before.size, after: after.size },
            compressed_size,
            members,
            causes: causes(before, after),
        }
    }
}

/// A single file on each side is one member, whatever it is called.
fn pair_members<'a>(old: &'a Weight, new: &'a Weight) -> Vec<[Option<&'a MemberSize>; 2]> {
    let [old_paths, new_paths] =
        [old, new].map(|side| Vec::from_iter(side.members.iter().map(|member| member.path.as_str())));
    let is_single = old_paths.len() == 1 && new_paths.len() == 1;
    let places = pair(&old_paths, &new_paths, |path| (!is_single).then(|| member_key(path)));
    let taken: HashSet<_> = places.iter().flatten().collect();
    let removed = old
        .members
        .iter()
        .enumerate()
        .filter(|(place, _)| !taken.contains(place))
        .map(|(_, member)| [Some(member), None]);
    places
        .iter()
        .zip(&new.members)
        .map(|(place, member)| [place.map(|place| &old.members[place]), Some(member)])
        .chain(removed)
        .collect()
}

fn causes(old: &Weight, new: &Weight) -> Vec<CauseGrowth> {
    let mut sizes = BTreeMap::<_, Growth>::new();
    old.causes
        .iter()
        .for_each(|share| sizes.entry((share.cause, &share.target)).or_default().before = share.size);
    new.causes
        .iter()
        .for_each(|share| sizes.entry((share.cause, &share.target)).or_default().after = share.size);
    let changed = sizes.into_iter().filter(|(_, size)| size.bytes() != 0);
    let mut causes = Vec::from_iter(changed.map(|((cause, target), size)| CauseGrowth {
        cause,
        target: target.clone(),
        size,
    }));
    causes.sort_by_key(|cause| Reverse(cause.size.bytes()));
    causes
}
