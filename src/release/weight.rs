//! What takes the room in an input, by member and by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::parts::{Part, PartKind, copies, parts};
use crate::read::model::Distribution;

#[derive(Serialize)]
pub struct Weight {
    pub size: u64,
    /// `None` for an input that is not an archive.
    pub compressed_size: Option<u64>,
    /// The largest first.
    #[serde(rename = "largest_members")]
    pub members: Vec<MemberSize>,
    pub causes: Vec<Share>,
    pub copies: Vec<Duplicate>,
}

#[derive(Serialize)]
pub struct MemberSize {
    pub path: String,
    pub size: u64,
    pub compressed_size: Option<u64>,
}

#[derive(Serialize)]
pub struct Share {
    pub cause: PartKind,
    /// An architecture, such as `sm_90` for its cubins and its PTX, or `gfx1100`.
    pub target: Option<String>,
    pub size: u64,
    pub size_is_estimate: bool,
    /// Always an estimate, since a member is compressed as a whole.
    pub compressed_size: Option<u64>,
}

#[derive(Serialize)]
pub struct Duplicate {
    pub path: String,
    pub copy_of: String,
    pub size: u64,
}

pub const SHOWN_MEMBERS: usize = 5;

impl Weight {
    pub fn of(distribution: &Distribution) -> Self {
        const SMALLEST_COPY: u64 = 64 << 10;
        let package = &distribution.package;
        let files: HashMap<_, _> = distribution.files.iter().map(|file| (&file.installed, file)).collect();
        let (mut members, mut causes) = (Vec::new(), BTreeMap::new());
        for entry in &package.entries {
            let whole = || {
                vec![Part {
                    cause: PartKind::OtherMembers,
                    target: None,
                    size: entry.size,
                    packed: 0,
                    is_estimate: false,
                }]
            };
            let parts = files.get(&entry.installed).map_or_else(whole, |file| parts(file));
            for (part, compressed) in parts.iter().zip(divide(entry.compressed_size().unwrap_or(0), &parts)) {
                let (order, target) = architecture(part);
                let empty = Share {
                    cause: part.cause,
                    target: target.clone(),
                    size: 0,
                    size_is_estimate: false,
                    compressed_size: None,
                };
                let share = causes.entry((part.cause, order, target)).or_insert(empty);
                share.size += part.size;
                share.size_is_estimate |= part.is_estimate;
                share.compressed_size = entry
                    .compressed_size()
                    .map(|_| share.compressed_size.unwrap_or(0).saturating_add(compressed));
            }
            members.push(MemberSize {
                path: entry.path.clone(),
                size: entry.size,
                compressed_size: entry.compressed_size(),
            });
        }
        members.sort_by_key(|member| Reverse(member.size));
        let mut copies = copies(package, SMALLEST_COPY);
        copies.sort_by_key(|(copy, _)| Reverse(copy.size));
        Self {
            size: package.size(),
            compressed_size: package.compressed_size(),
            members,
            causes: causes.into_values().filter(|share| share.size > 0).collect(),
            copies: copies
                .iter()
                .map(|(copy, first)| Duplicate {
                    path: copy.path.clone(),
                    copy_of: first.path.clone(),
                    size: copy.size,
                })
                .collect(),
        }
    }
}

/// A target as a build's list of architectures names it, with a number by which NVIDIA's are sorted.
fn architecture(part: &Part) -> (u32, Option<String>) {
    let digits = part.target.iter().flat_map(|target| target.chars()).filter(char::is_ascii_digit);
    match String::from_iter(digits).parse().ok().filter(|_| part.cause == PartKind::Nvidia) {
        Some(number) => (number, Some(format!("sm_{number}"))),
        None => (0, part.target.clone()),
    }
}

/// Shares a member's compressed size among its parts. What is compressed already shrinks least.
fn divide(compressed: u64, parts: &[Part]) -> Vec<u64> {
    /// Code and tables deflate to about this many percent.
    const USUAL: u128 = 25;
    let weight = |part: &Part| u128::from(part.packed) * 100 + u128::from(part.size - part.packed) * USUAL;
    let (mut weight_left, mut left) = (parts.iter().map(weight).sum::<u128>(), compressed);
    let take = |part| {
        let share =
            (u128::from(left).saturating_mul(weight(part)).checked_div(weight_left).unwrap_or(left.into())
                as u64)
                .min(left);
        (weight_left, left) = (weight_left - weight(part), left - share);
        share
    };
    parts.iter().map(take).collect()
}
