//! Recognises a C++ function that a library has only with the other `std::string`.

use memchr::memmem;

use crate::read::model::{FileId, Set};
use crate::support::demangle;

const NEW_STRING: &str = "std::__cxx11::basic_string<char,std::char_traits<char>,std::allocator<char>>";

/// The name as it would read under the old ABI.
fn without_abi(mangled: &[u8]) -> Option<String> {
    let name = demangle(mangled)?.replace(' ', "").replace("[abi:cxx11]", "");
    Some(name.replace(NEW_STRING, "std::string").replace("std::__cxx11::", "std::"))
}

/// The `_GLIBCXX_USE_CXX11_ABI` of an import, where one of the libraries exports the function under the
/// other.
pub fn of_mismatch(set: &Set, libraries: &[FileId], import: &str) -> Option<u32> {
    let is_new = |name: &[u8]| memmem::find(name, b"cxx11").is_some();
    let wanted = without_abi(import.as_bytes())?;
    let function = wanted.split(['(', '<']).next()?.rsplit("::").next()?;
    let identifier = format!("{}{function}", function.len());
    let exports = libraries.iter().flat_map(|&library| set[library].elf.symbols.exports());
    let mut alike = exports.filter(|export| {
        memmem::find(export.name, identifier.as_bytes()).is_some()
            && is_new(export.name) != is_new(import.as_bytes())
    });
    alike
        .any(|export| without_abi(export.name).as_ref() == Some(&wanted))
        .then(|| is_new(import.as_bytes()).into())
}
