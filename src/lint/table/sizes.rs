//! Tables about what takes the room.

use std::collections::HashMap;

use super::define::{Defined, Definition};
use super::schema::Mark;
use crate::release::{copies, parts};

pub fn member<'a>() -> Defined<'a> {
    let mut table = Definition::per_input("member", "A file of the input, whether or not it is ELF.", |at| {
        let package = at.subject.package();
        let firsts: HashMap<_, _> =
            copies(package, 0).into_iter().map(|(copy, first)| (&copy.path, first)).collect();
        package.entries.iter().map(move |entry| (entry, firsts.get(&entry.path).copied()))
    });
    table.mark(|row| Mark { member: Some(row.0.path.clone()), ..Mark::new("member", &row.0.path) });
    table.column("path", "Its path in the input", |row| row.0.path.as_str());
    table.column("size", "In bytes, once installed", |row| row.0.size);
    table.column("compressed-size", "In bytes, inside its archive", |row| row.0.compressed_size());
    table.column("copy-of", "An earlier member with its size and checksum", |row| Some(row.1?.path.as_str()));
    table.done()
}

pub fn part<'a>() -> Defined<'a> {
    let about = "The bytes of the file that have one cause. Together they are its size.";
    let mut table = Definition::per_file("part", about, |at| parts(at.file()));
    table.column("cause", "What the bytes are", |row| row.cause);
    table.column("target", "For device code, such as `sm_90a`, `compute_90` or `gfx1100`", |row| {
        row.target.clone()
    });
    table.column("size", "In bytes", |row| row.size);
    table
        .column("estimate", "It is a share of a bundle that is compressed as a whole", |row| row.is_estimate);
    table.done()
}
