//! Tables about imports from libtorch.

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use crate::engine::provider::Dependency;
use crate::engine::provider::torch::{self, API, string_import};
use crate::engine::resolve::TorchRange;
use crate::read::requirements::{self, Requirement};
use crate::support::brief;

pub fn torch_import<'a>() -> Defined<'a> {
    let about = "An import from libtorch's namespaces that involves `std::string`.";
    let mut table = Definition::per_file("torch-import", about, |at| {
        at.file().elf.symbols.imports().filter_map(string_import)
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
    imports_table("torch-cxx", about, |at| imports(at, |name| API.has_cxx_symbol(name))).done()
}

pub fn torch_use<'a>() -> Defined<'a> {
    let about = "As `torch-cxx`. In an input that uses only the stable ABI, the file's imports from that.";
    let mut table =
        imports_table("torch-use", about, |at| match range(at).is_some_and(TorchRange::is_stable) {
            true => imports(at, |name| API.has_c_symbol(name)),
            false => imports(at, |name| API.has_cxx_symbol(name)),
        });
    table.column("floored", "As `pinned`, for a requirement that has a lower bound", |row| {
        is_required(row.at, |requirement| requirement.bounds()[0].is_some())
    });
    range_columns(&mut table);
    table.done()
}

fn imports_table<'a>(
    name: &'static str,
    about: &'static str,
    items: fn(FileContext<'a>) -> Option<Vec<&'a str>>,
) -> Definition<'a, Vec<&'a str>> {
    let mut table = Definition::per_file(name, about, items);
    table.mark(|row| Mark::new("imports", row[0]));
    table.column("sample", "The shortest, demangled, and a count", |row| brief(row.iter().copied()));
    table.column("requirement", "The requirement that installs PyTorch", |row| {
        Some(torch::dependency(row.at.subject.dependencies())?.requirement.text())
    });
    table.column(
        "pinned",
        "A requirement that installs PyTorch admits only one minor release. An extra's counts if \
            there is no other",
        |row| is_required(row.at, Requirement::pins_minor),
    );
    table
}

/// The columns that say which releases the whole input fits.
pub(super) fn range_columns<'a, Item: 'a>(table: &mut Definition<'a, Item>) {
    let fitting =
        |row: &Row<'a, Item>| range(row.at).map(TorchRange::fitting_requirements).unwrap_or_default();
    table.column("stable", "The input uses only the stable ABI", |row| Some(range(row.at)?.is_stable()));
    table.column(
        "built-for",
        "The [releases](torch.md) that its imports fit, such as `torch 2.13 and later` or `one of torch 2.8 \
         and 2.9`",
        |row| range(row.at)?.built_for_words(),
    );
    table.column("fitting", "The requirement that its imports call for, where they tell", move |row| {
        <[String; 1]>::try_from(fitting(row)).ok().map(|[only]| only)
    });
    table.column("choices", "Otherwise a requirement for each release of `built-for`", move |row| {
        Some(fitting(row)).filter(|all| all.len() > 1)
    });
}

pub(super) fn range(at: FileContext<'_>) -> Option<TorchRange<'_>> {
    TorchRange::of(at.alone(), at.subject.id)
}

fn is_required(at: FileContext, holds: fn(&Requirement) -> bool) -> bool {
    let subject = at.subject;
    let mut optional = requirements::regardless_of_markers(&subject.package().metadata).map(Dependency::new);
    match subject.dependencies().providers_of(&API)[..] {
        [] => optional.any(|each| each.provides(&API) && holds(&each.requirement)),
        ref declared => declared.iter().any(|each| holds(&each.requirement)),
    }
}

fn imports<'a>(at: FileContext<'a>, is_wanted: fn(&[u8]) -> bool) -> Option<Vec<&'a str>> {
    let all = at.alone().torch_imports(at.subject.id).get(&at.id).into_iter().flatten();
    let names = Vec::from_iter(all.map(String::as_str).filter(|name| is_wanted(name.as_bytes())));
    (!names.is_empty()).then_some(names)
}
