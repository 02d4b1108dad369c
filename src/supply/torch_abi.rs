//! Which `std::string` a file's imports from libtorch were compiled with.

use memchr::memmem;

use super::packages::is_torch_symbol;
use crate::elf::Symbol;
use crate::support::text::demangle;

pub struct TorchImport {
    pub name: String,
    pub is_cxx11: bool,
}

pub fn torch_string_import(symbol: Symbol) -> Option<TorchImport> {
    if !is_torch_symbol(symbol.name) {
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
