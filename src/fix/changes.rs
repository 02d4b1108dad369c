//! The changes that `elfcheck fix` made, for the report.

use std::collections::HashSet;

use crate::engine::loader::{Libc, system};
use crate::engine::resolve::DistView;
use crate::lint::LinkageChange;
use crate::read::elf::Linkage;
use crate::read::model::{File, FileId};
use crate::read::scan::cuda::libraries::{self, Role};

impl LinkageChange {
    pub fn of(subject: DistView, file: FileId, after: &Linkage) -> Vec<Self> {
        let (file, libc) = (&subject.set()[file], subject.alone().loader.libc);
        let before = file.elf.linkage();
        let stack = |linkage: &Linkage| {
            linkage.executable_stack.map(|is_on| if is_on { "executable" } else { "not executable" }.into())
        };
        let renames =
            before.renamed(after).map(|(old, new)| ("NEEDED", Some(old.clone()), Some(new.clone())));
        let others = [
            ("RPATH", before.rpath.clone(), after.rpath.clone()),
            ("RUNPATH", before.runpath.clone(), after.runpath.clone()),
            ("GNU_STACK", stack(&before), stack(after)),
        ];
        let change = |(tag, before, after): (&'static str, Option<String>, Option<String>)| {
            let kept = HashSet::<_>::from_iter(after.iter().flat_map(|list| list.split(':')));
            let is_kept = |entry: &str| entry.is_empty() || kept.contains(entry);
            let has_dropped =
                tag.ends_with("PATH") && before.iter().any(|list| !list.split(':').all(is_kept));
            let may_open = if has_dropped { opened_names(file, libc) } else { Vec::new() };
            Self {
                input: subject.package().name.clone(),
                file: file.path.clone(),
                tag,
                before,
                after,
                may_open,
            }
        };
        renames.chain(others).filter(|(_, before, after)| before != after).map(change).collect()
    }
}

/// The libraries that a file may `dlopen`, except those that every machine finds without a search path.
fn opened_names(file: &File, libc: Libc) -> Vec<String> {
    let names = file.library_names().dlopen_arguments().into_iter();
    names.filter(|name| !is_always_found(name, libc)).map(String::from).collect()
}

/// Whether every machine finds a library without a search path.
pub fn is_always_found(name: &str, libc: Libc) -> bool {
    libraries::role_of(name) == Some(Role::Driver) || system::is_system_library(name, libc, None)
}
