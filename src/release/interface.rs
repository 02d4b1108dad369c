//! The C functions and hooks that one side exports, kept compact because there can be a million.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashSet;

use crate::read::elf::{Kind, Symbol};
use crate::read::model::File;
use crate::support::LibraryName;

#[derive(Default)]
pub struct Interface {
    names: Vec<u8>,
    paths: Vec<String>,
    /// By digest, and then in the order of their files.
    exports: Vec<Export>,
}

struct Export {
    digest: u32,
    name: Range<usize>,
    /// The file that promises the export. `None` for an export that is no public interface.
    promised_by: Option<u32>,
}

impl Interface {
    /// `hooks` count whatever they are called, and whichever file has them.
    pub fn of<'a>(files: impl Iterator<Item = &'a File>, hooks: &BTreeSet<String>) -> Self {
        let hooks: HashSet<_> = hooks.iter().map(String::as_bytes).collect();
        // Names with an underscore first are C++'s, the toolchain's, or private by custom.
        let is_interface = |symbol: &Symbol| {
            (symbol.function && !symbol.name.starts_with(b"_")) || hooks.contains(symbol.name)
        };
        let mut all = Self::default();
        for (file, number) in files.zip(0..) {
            let is_own = is_own_library(file);
            all.paths.push(file.path.clone());
            for Symbol { name, digest, .. } in file.elf.symbols.exports().filter(is_interface) {
                let promised_by = (is_own || hooks.contains(name)).then_some(number);
                all.exports.push(Export {
                    digest,
                    name: all.names.len()..all.names.len() + name.len(),
                    promised_by,
                });
                all.names.extend(name);
            }
        }
        all.exports.sort_by_key(|export| export.digest);
        all
    }

    /// The promised names that no file of a later side exports, each with its first file.
    pub fn removed_in(&self, later: &Self) -> BTreeMap<String, &str> {
        let (mut removed, mut rest) = (BTreeMap::new(), &later.exports[..]);
        for export in &self.exports {
            let (name, Some(file)) = (&self.names[export.name.clone()], export.promised_by) else { continue };
            rest = &rest[rest.iter().take_while(|other| other.digest < export.digest).count()..];
            let mut alike = rest.iter().take_while(|other| other.digest == export.digest);
            if !alike.any(|other| later.names[other.name.clone()] == *name) {
                removed.entry(Symbol::text_of(name)).or_insert(self.paths[file as usize].as_str());
            }
        }
        removed
    }
}

/// A vendored library is no public interface of the project, and nor is NVIDIA's stub or runtime.
pub(super) fn is_own_library(file: &File) -> bool {
    let is_vendored = LibraryName::parse(&file.path).hashed || file.path.contains(".libs/");
    file.elf.kind == Kind::SharedLibrary && !is_vendored && file.cuda.identity.is_none()
}
