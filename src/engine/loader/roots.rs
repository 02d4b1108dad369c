//! The files that a user would load directly.

use foldhash::HashSet;

use super::layout::{Layout, Node};
use super::libc::Libc;
use crate::read::elf::Kind;
use crate::read::model::{FileId, Set};
use crate::support::file_name;

/// Extension modules, programs, and libraries that have none of the `wanted` names.
pub fn obvious_roots(set: &Set, layout: &Layout, wanted: &HashSet<&str>) -> Vec<FileId> {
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

/// Every file, each before those whose names it needs, except in a cycle. There the first is the one that
/// is needed from outside. Files that no root reaches become roots in this order, whatever they are called.
pub fn parents_first(set: &Set, libc: Libc, layout: &Layout, obvious_roots: &[FileId]) -> Vec<FileId> {
    enum Visit<'a> {
        Enter(FileId),
        Follow(&'a str),
        Leave(FileId),
    }
    let starts = obvious_roots.iter().copied().chain(set.files().map(|(id, _)| id));
    let mut steps: Vec<_> = starts.rev().map(Visit::Enter).collect();
    let (mut entered, mut followed, mut order) = (set.per_file(|_, _| false), HashSet::default(), Vec::new());
    while let Some(step) = steps.pop() {
        match step {
            Visit::Enter(file) if !entered[file] => {
                entered[file] = true;
                steps.push(Visit::Leave(file));
                steps.extend(libc.needs(&set[file].elf).map(|(_, name)| Visit::Follow(file_name(name))));
            }
            Visit::Follow(name) if !followed.contains(name) => {
                followed.insert(name);
                steps.extend(layout.named(name).iter().filter_map(|(_, node)| node.elf()).map(Visit::Enter));
            }
            Visit::Leave(file) => order.push(file),
            Visit::Enter(_) | Visit::Follow(_) => {}
        }
    }
    order.reverse();
    order
}
