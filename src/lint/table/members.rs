//! Tables about which members an input has. They need no ELF file.

use std::cmp::Reverse;

use indicatif::HumanBytes;
use itertools::Itertools;

use super::define::{Defined, Definition};
use super::schema::Mark;
use crate::read::input::{PackageKind, record_faults};
use crate::support::{Choice, first_few, grouped};

pub const REQUIRED_MEMBER: &str = "required-member";
pub const SIZE_LIMIT: &str = "size-limit";
pub const RECORD_FAULT: &str = "record-fault";

pub fn required_member<'a>() -> Defined<'a> {
    let mut table = Definition::per_input(REQUIRED_MEMBER, "A glob of `--require-member`.", |at| {
        at.expect.required_members()
    });
    table.table.follows_expectations = true;
    table.mark(|row| Mark::new("", row.as_str()));
    table.column("glob", "The glob", |row| row.as_str());
    table.column("found", "It matches some member's path, or the end of one", |row| {
        let package = row.at.subject.package();
        let links = package.symlinks.iter().map(|(link, _)| link);
        package.entries.iter().map(|entry| &entry.path).chain(links).any(|path| row.matches_path(path))
    });
    table.done()
}

pub fn size_limit<'a>() -> Defined<'a> {
    let about = "For a wheel under `--max-size`, its size and the limit. It has one row.";
    let mut table = Definition::per_input(SIZE_LIMIT, about, |at| {
        at.subject.package().archive_size().zip(at.expect.max_size.map(|limit| limit.0))
    });
    table.table.follows_expectations = true;
    table.column("size", "The size of the wheel's file, in bytes", |row| row.0);
    table.column("limit", "In bytes", |row| row.1);
    table.column("size-text", "Such as `512.00 MiB`", |row| HumanBytes(row.0).to_string());
    table.column("excess-text", "How far it is over the limit", |row| {
        HumanBytes(row.0.saturating_sub(row.1)).to_string()
    });
    table.column("largest", "The three members that take the most room in it, with their sizes", |row| {
        let entries = row.at.subject.package().entries.iter();
        let sizes = entries.filter_map(|entry| Some((Reverse(entry.compressed_size()?), &entry.path)));
        Vec::from_iter(sizes.k_smallest(3).map(|(size, path)| format!("{path} ({})", HumanBytes(size.0))))
    });
    table.done()
}

pub fn record_fault<'a>() -> Defined<'a> {
    let about = "One way in which a wheel's RECORD disagrees with its members.";
    let mut table = Definition::per_input(RECORD_FAULT, about, |at| {
        let package = at.subject.package();
        let is_wheel = package.kind == PackageKind::Wheel && package.metadata.format.is_some();
        grouped(if is_wheel {
            record_faults(package, at.expect.record_hashes == Some(true))
        } else {
            Vec::new()
        })
    });
    table.mark(|row| Mark::new("", row.0.name()));
    table.column("kind", "What disagrees; `hash` only under `--record-hashes`", |row| row.0);
    table.column("paths", "The members", |row| row.1.clone());
    table.column("sample", "A few of `paths`, and a count", |row| first_few(&row.1, 3));
    table.done()
}
