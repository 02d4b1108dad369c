//! Tables about CUDA runtimes and library names.

use super::define::{Defined, Definition};
use super::schema::Mark;
use crate::read::model::Dotted;
use crate::read::scan::cuda::libraries;

pub fn runtime<'a>() -> Defined<'a> {
    let about = "A CUDA runtime that the file uses, or is.";
    let mut table = Definition::per_file("runtime", about, |at| at.alone().runtimes(at.id));
    table.mark(|row| match (row.needed, row.version) {
        (Some(name), _) => Mark::new("NEEDED", name),
        (None, Some(version)) => Mark::new("holds", format!("cudart {version}")),
        (None, None) => Mark::new("holds", "cudart"),
    });
    table.column("linkage", "How the file links the runtime", |row| row.linkage);
    table.column("needed", "The DT_NEEDED name of a shared or vendored runtime", |row| row.needed);
    table.column("major", "Absent where it cannot be told", |row| Some(row.version?.major));
    table.column("version", "The major, and the minor where known", |row| {
        Some(Dotted(row.version?.to_string()))
    });
    table.column("supplier", "A declared dependency that brings a runtime of this major", |row| {
        row.at.alone().supplier(row.at.id, &format!("libcudart.so.{}", row.version?.major))
    });
    table.done()
}

pub fn name_string<'a>() -> Defined<'a> {
    let about = "The bare name of an NVIDIA library, such as `libcuda.so`, held as a C string.";
    let mut table = Definition::per_file("name-string", about, |at| at.file().library_names().bare_nvidia());
    table.mark(|row| Mark::new("string", format!("{}.so", row.stem)));
    table.column("name", "The string", |row| format!("{}.so", row.stem));
    table.column("has-stub", "The toolkit has a link stub of this name", |row| {
        libraries::by_stem(row.stem).is_some_and(|library| library.stub)
    });
    table.column("beside-versioned", "The file also holds a versioned name of this library", |row| {
        row.is_first.is_some()
    });
    table.column("dynamic-entry", "It is a DT_NEEDED or the SONAME", |row| {
        row.at.file().elf.has_entry_for(&format!("{}.so", row.stem))
    });
    table.done()
}
