//! PyTorch's entry in the table of packages, for the tables, summaries and probes that are about PyTorch.

use std::sync::LazyLock;

use memchr::memmem;

use crate::engine::provider::dependencies::Dependencies;
use crate::engine::provider::dependency::Dependency;
use crate::engine::provider::packages::{self};
use crate::read::elf::Symbol;
use crate::read::package_data::Api;
use crate::support::demangle;

pub const NAME: &str = "torch";

pub static API: LazyLock<&Api> =
    LazyLock::new(|| packages::named(NAME).and_then(|torch| torch.api.as_ref()).expect("the table lists it"));

/// The dependency that installs PyTorch: torch itself, if it is one.
pub fn dependency(dependencies: &Dependencies) -> Option<&Dependency> {
    dependencies.providers_of(&API).into_iter().min_by_key(|each| each.name() != NAME)
}

/// An import from libtorch that shows which `std::string` the file was compiled with.
pub struct TorchImport {
    pub name: String,
    pub is_cxx11: bool,
}

pub fn string_import(symbol: Symbol) -> Option<TorchImport> {
    if !API.has_cxx_symbol(symbol.name) {
        return None;
    }
    let holds = |part: &str| memmem::find(symbol.name, part.as_bytes()).is_some();
    let is_new = holds("St7__cxx11") || holds("B5cxx11");
    // Demangling is slow, and the old string is either spelt out or abbreviated so.
    if !is_new && !["string", "Ss", "Sb"].into_iter().any(holds) {
        return None;
    }
    let name = demangle(symbol.name).unwrap_or_else(|| symbol.text());
    let is_old = name.contains("std::basic_string<")
        || name.match_indices("std::string").any(|(at, found)| !name[at + found.len()..].starts_with('_'));
    (is_new || is_old).then_some(TorchImport { name, is_cxx11: is_new })
}
