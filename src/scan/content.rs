//! Reads an ELF file: every scanner in one pass, and then the tables.

use super::cuda::{Cuda, Getters, Marks};
use super::pass;
use crate::elf::{self, Elf};
use crate::support::error::ReadResult;
use crate::support::limits::Limits;
use crate::support::pattern::file_name;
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
    let mut elf = elf::read(source, limits, sought)?;
    elf.is_python_extension |= is_python_2_extension(&elf, path);
    let cuda = Cuda::recognise(marks, &getters, &elf, path, source, limits)?;
    Ok((elf, cuda))
}

/// Its entry point is `init` and the module's name, which only Python's presence tells from any function.
fn is_python_2_extension(elf: &Elf, path: &str) -> bool {
    let uses_python = elf.needed.iter().any(|name| file_name(name).starts_with("libpython2"))
        || elf.symbols.imports().any(|symbol| symbol.name.starts_with(b"Py_InitModule"));
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let is_entry = |name: &[u8]| {
        name.strip_prefix(b"init").is_some_and(|module| {
            stem.as_bytes() == module || stem.as_bytes() == [module, b"module"].concat()
        })
    };
    uses_python
        && elf.kind == elf::Kind::SharedLibrary
        && elf.symbols.exports().any(|symbol| is_entry(symbol.name))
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
