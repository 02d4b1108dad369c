//! The thread-local blocks that must fit the room which the process set aside at its start.

use std::collections::BTreeSet;

use super::libc::Libc;
use crate::read::model::{FileId, Set};

/// The bytes that are left for all that `dlopen` loads.
pub fn room(libc: Libc) -> u64 {
    if libc == Libc::Glibc { 1664 } else { 0 }
}

/// A whole block goes into static TLS once any file reaches a variable of it that way.
pub fn holders(set: &Set, scope: &[FileId]) -> BTreeSet<FileId> {
    let mut holders = BTreeSet::new();
    for (user, elf) in
        scope.iter().map(|&user| (user, &set[user].elf)).filter(|(_, elf)| !elf.initial_exec.is_empty())
    {
        let imports = Vec::from_iter(
            elf.symbols.imports().filter(|symbol| elf.initial_exec.binary_search(&symbol.position).is_ok()),
        );
        if imports.len() < elf.initial_exec.len() {
            holders.insert(user);
        }
        for import in imports {
            let defines = |file: &&FileId| {
                set[**file].elf.tls_size > 0
                    && set[**file].elf.symbols.exports().any(|own| own.name == import.name)
            };
            holders.extend(scope.iter().find(defines));
        }
    }
    holders.retain(|&file| set[file].elf.tls_size > 0);
    holders
}
