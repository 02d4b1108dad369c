//! The files that a user would load directly.

use std::collections::HashSet;

use super::layout::{Layout, Node};
use crate::elf::Kind;
use crate::model::{FileId, Set};

/// Extension modules, programs, and libraries that have none of the `wanted` names.
pub fn evident(set: &Set, layout: &Layout, wanted: &HashSet<&str>) -> Vec<FileId> {
    let mut is_wanted = set.per_file(|_, _| false);
    for (_, node) in wanted.iter().flat_map(|name| layout.named(name)) {
        if let Node::Elf(file) = *node {
            is_wanted[file] = true;
        }
    }
    let roots = set.files().filter(|(id, file)| {
        !is_wanted[*id] || file.elf.kind != Kind::SharedLibrary || file.elf.is_python_extension
    });
    roots.map(|(id, _)| id).collect()
}
