//! Reads an ELF file: every scanner in one pass, and then the tables.

use super::cuda::{Cuda, Getters, Marks};
use super::pass;
use crate::elf::{self, Elf};
use crate::support::error::ReadResult;
use crate::support::limits::Limits;
use crate::support::source::Source;

/// `sought` names are looked for beyond the exports.
pub fn read_elf(
    source: &dyn Source,
    path: &str,
    limits: &Limits,
    sought: &[String],
) -> ReadResult<(Elf, Cuda)> {
    let (mut marks, mut getters) = (Marks::default(), Getters::default());
    let scanned = elf::regions(source, limits)
        .and_then(|regions| pass::run(source, &regions, &mut [&mut marks, &mut getters]));
    // A bad checksum is the cause of whatever else went wrong.
    source.verify()?;
    scanned?;
    let elf = elf::read(source, limits, sought)?;
    let cuda = Cuda::recognise(marks, &getters, &elf, path, source, limits)?;
    Ok((elf, cuda))
}

/// Takes all of `source` as data, so that a fuzzer need not find an ELF header first.
#[cfg(fuzzing)]
pub fn read_device_code(source: &dyn Source, limits: &Limits) -> ReadResult<Cuda> {
    let mut marks = Marks::default();
    let whole = elf::Region { bytes: 0..source.size(), code_for: None, has_data: true };
    pass::run(source, &[whole], &mut [&mut marks])?;
    let elf = Elf { kind: elf::Kind::SharedLibrary, ..Elf::default() };
    Cuda::recognise(marks, &Getters::default(), &elf, "ext.so", source, limits)
}
