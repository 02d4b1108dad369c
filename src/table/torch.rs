//! Tables about imports from libtorch.

use std::collections::BTreeSet;

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::provider::Dependency;
use crate::provider::torch::{self, API, string_import};
use crate::requirements;
use crate::support::brief;

pub fn torch_import<'a>() -> Defined<'a> {
    let about = "An import from libtorch's namespaces that involves `std::string`.";
    let mut table = Definition::per_file("torch-import", about, |at| {
        at.file().elf.symbols.imports().filter_map(string_import).collect()
    });
    table.mark(|row| Mark::new("import", &row.name));
    table.column("name", "Its name, demangled", |row| row.name.clone());
    table.column("cxx11-abi", "The `_GLIBCXX_USE_CXX11_ABI` that it was compiled with", |row| {
        u32::from(row.is_cxx11)
    });
    table.done()
}

pub fn torch_cxx<'a>() -> Defined<'a> {
    let about = "The file's strong imports from libtorch's C++ namespaces that the input does not define, \
                 in one row.";
    let mut table = Definition::per_file("torch-cxx", about, |at| {
        Vec::from_iter(Some(torch_imports(at)).filter(|names| !names.is_empty()))
    });
    table.mark(|row| Mark::new("imports", &row[0]));
    table.column("sample", "The shortest, demangled, and a count", |row| {
        brief(row.iter().map(String::as_str))
    });
    table.column("requirement", "The requirement that installs PyTorch", |row| {
        Some(torch::dependency(row.at.facts.subject.dependencies())?.requirement.text())
    });
    table.column(
        "pinned",
        "A requirement that installs PyTorch admits only one minor release. An extra's counts if \
            there is no other",
        |row| {
            let subject = row.at.facts.subject;
            let mut optional =
                requirements::regardless_of_markers(&subject.package().metadata).map(Dependency::new);
            match subject.dependencies().providers_of(&API)[..] {
                [] => optional.any(|each| each.provides(&API) && each.requirement.pins_minor()),
                ref declared => declared.iter().any(|each| each.requirement.pins_minor()),
            }
        },
    );
    table.done()
}

fn torch_imports(at: FileContext) -> Vec<String> {
    let imports =
        at.file().elf.symbols.imports().filter(|symbol| !symbol.weak && API.has_cxx_symbol(symbol.name));
    let outside = imports.filter(|symbol| at.graph().framework_imports().contains(symbol.name));
    BTreeSet::from_iter(outside.map(|symbol| symbol.text())).into_iter().collect()
}
