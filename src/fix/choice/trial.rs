//! Tries edits on an overlay of a distribution's facts.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::search_paths::Edited;
use crate::engine::loader::{Libc, system};
use crate::engine::resolve::DistView;
use crate::lint::Checker;
use crate::lint::config::Config;
use crate::read::elf::{Elf, Linkage};
use crate::read::model::{FileId, Fix, PerFile};
use crate::read::scan::cuda::libraries::{self, Role};
use crate::support::{LibraryName, file_name};

/// Edits sort in the order in which they are made.
pub type Edit = (Fix, FileId);

pub struct Trial<'a> {
    original: DistView<'a>,
    /// For each file, whether its first search path must be an RPATH.
    prefers_rpath: PerFile<bool>,
}

pub fn edits_offered(subject: DistView, config: &Config) -> BTreeSet<Edit> {
    Checker::offers(subject, config).into_iter().map(|offer| (offer.fix, offer.file)).collect()
}

/// A file with RUNPATH no longer searches the RPATH of what loads it. That may be another member's, or the
/// interpreter's, by which conda's Python offers its own libraries.
fn prefers_rpath(subject: DistView) -> PerFile<bool> {
    let has_rpath = subject.files().any(|(_, file)| file.elf.rpath.is_some() && file.elf.runpath.is_none());
    let members = HashSet::<_>::from_iter(subject.files().map(|(_, file)| file_name(&file.path)));
    let declared = subject.dependencies();
    let is_accounted_for = |name: &String| {
        members.contains(file_name(name))
            || system::is_always_loaded(name)
            || Libc::named(name).is_some()
            || libraries::role_of(name).is_some_and(|role| {
                role == Role::Driver || declared.supplier(&LibraryName::parse(name)).is_some()
            })
    };
    let looks_outside = |elf: &Elf| elf.can_open_libraries() || !elf.needed.iter().all(is_accounted_for);
    subject.alone().set().per_file(|_, file| has_rpath || looks_outside(&file.elf))
}

impl<'a> Trial<'a> {
    pub fn new(original: DistView<'a>) -> Self {
        Self { original, prefers_rpath: prefers_rpath(original) }
    }

    /// The new linkage of each file that these edits change.
    pub fn outcome<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> BTreeMap<FileId, Linkage> {
        let (mut outcome, before) = (BTreeMap::new(), |file: FileId| self.original.set()[file].elf.linkage());
        for (fix, file) in edits {
            fix.apply(outcome.entry(*file).or_insert_with(|| before(*file)), self.prefers_rpath[*file]);
        }
        outcome.retain(|file, linkage| *linkage != before(*file));
        outcome
    }

    /// Looks at the distribution as it loads after these edits.
    pub fn after<T>(&self, edits: &BTreeSet<Edit>, look: impl FnOnce(&Edited) -> T) -> T {
        let graph = self.original.overlay(&self.outcome(edits));
        look(&Edited { view: graph.input(), imports: OnceCell::new() })
    }
}
