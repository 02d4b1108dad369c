//! The names that a distribution's Python takes from its own libraries.

use std::sync::Arc;

use foldhash::HashSet;

use crate::read::elf::Kind;
use crate::read::input::{Entry, Package, SITE_PACKAGES};
use crate::read::python::ctypes::{NameLookup, PythonMember, lookups};
use crate::read::scan::File;
use crate::support::file_name;

#[derive(Default)]
pub struct NameLookups {
    /// Their libraries are indexes into `Distribution::files`, and their modules into `modules`.
    pub all: Vec<NameLookup>,
    pub modules: Vec<String>,
}

fn is_shipped_code(entry: &Entry) -> bool {
    let is_for_tests = |folder: &str| ["test", "tests", "testing", "examples", "_examples"].contains(&folder);
    entry.path.ends_with(".py") && !entry.path.split('/').any(is_for_tests)
}

impl NameLookups {
    /// `loaders` are the paths of the Python files that name a loader.
    pub(super) fn of(package: &Package, files: &[Arc<File>], loaders: HashSet<&str>) -> Self {
        if loaders.is_empty() {
            return Self::default();
        }
        let entries = Vec::from_iter(package.entries.iter().filter(|entry| is_shipped_code(entry)));
        let members = Vec::from_iter(entries.iter().map(|entry| PythonMember {
            path: entry.installed.trim_start_matches(SITE_PACKAGES).trim_start_matches('/'),
            size: entry.size,
            has_loader_word: loaders.contains(&*entry.path),
            open: Box::new(|| entry.open()),
        }));
        let names = Vec::from_iter(
            files
                .iter()
                .map(|file| if file.elf.kind == Kind::SharedLibrary { file_name(&file.path) } else { "" }),
        );
        Self {
            all: lookups(&members, &names),
            modules: entries.iter().map(|entry| entry.path.clone()).collect(),
        }
    }
}
