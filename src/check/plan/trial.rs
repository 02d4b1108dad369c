//! A distribution whose facts are changed as fixes would change its files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use crate::check::checker::Checker;
use crate::check::link::link;
use crate::config::Config;
use crate::elf::{Elf, Linkage};
use crate::loader::{Libc, system};
use crate::model::fix::Fix;
use crate::model::{Distribution, FileId};
use crate::scan::cuda::libraries::{self, Role};
use crate::supply::{DistView, dependencies};
use crate::support::library_name::LibraryName;
use crate::support::pattern::file_name;

/// These sort in the order in which they are made.
pub type Edit = (Fix, FileId);

/// The facts are as they were when it is dropped.
pub struct Trial<'a> {
    pub(super) distribution: &'a mut Rc<Distribution>,
    config: &'a Config,
    /// With the library of each version need, which two names that became one could not give back.
    originals: BTreeMap<FileId, (Linkage, Vec<String>)>,
    /// For each file, whether its first search path must be an RPATH.
    prefers_rpath: Vec<bool>,
}

pub fn edits_offered(subject: DistView, config: &Config) -> BTreeSet<Edit> {
    Checker::offers(subject, config).into_iter().map(|offer| (offer.fix, offer.file)).collect()
}

/// A file with RUNPATH no longer searches the RPATH of what loads it. That may be another member's, or the
/// interpreter's, by which conda's Python offers its own libraries.
fn prefers_rpath(distribution: &Distribution) -> Vec<bool> {
    let files = &distribution.files;
    let has_rpath = files.iter().any(|file| file.elf.rpath.is_some() && file.elf.runpath.is_none());
    let members = HashSet::<_>::from_iter(files.iter().map(|file| file_name(&file.path)));
    let declared = dependencies(&distribution.package.wheel);
    let is_accounted_for = |name: &String| {
        let library = LibraryName::parse(name);
        members.contains(file_name(name))
            || system::is_always_loaded(name)
            || Libc::named(name).is_some()
            || libraries::role_of(&library)
                .is_some_and(|role| role == Role::Driver || declared.supplier(&library).is_some())
    };
    let looks_outside = |elf: &Elf| elf.can_open_libraries() || !elf.needed.iter().all(is_accounted_for);
    files.iter().map(|file| has_rpath || looks_outside(&file.elf)).collect()
}

impl<'a> Trial<'a> {
    /// No set may hold the distribution.
    pub fn new(distribution: &'a mut Rc<Distribution>, config: &'a Config) -> Self {
        let prefers_rpath = prefers_rpath(distribution);
        Self { distribution, config, originals: BTreeMap::new(), prefers_rpath }
    }

    pub fn original(&self, file: FileId) -> Linkage {
        self.originals
            .get(&file)
            .map(|(linkage, _)| linkage.clone())
            .unwrap_or_else(|| self.distribution.files[file.index()].elf.linkage())
    }

    /// What these edits make of each file that they change.
    pub fn outcome<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> BTreeMap<FileId, Linkage> {
        let mut outcome = BTreeMap::new();
        for (fix, file) in edits {
            fix.apply(
                outcome.entry(*file).or_insert_with(|| self.original(*file)),
                self.prefers_rpath[file.index()],
            );
        }
        outcome.retain(|file, linkage| *linkage != self.original(*file));
        outcome
    }

    /// Looks at the distribution as it loads after these edits.
    pub fn after<T>(&mut self, edits: &BTreeSet<Edit>, look: impl FnOnce(DistView) -> T) -> T {
        self.assume(self.outcome(edits));
        self.look(look)
    }

    pub(super) fn look<T>(&self, look: impl FnOnce(DistView) -> T) -> T {
        let (graph, id) = link(self.distribution.clone(), self.config);
        look(DistView { graph: &graph, id })
    }

    pub(super) fn assume(&mut self, outcome: BTreeMap<FileId, Linkage>) {
        let files = &mut Rc::get_mut(self.distribution).expect("no set outlives a look at it").files;
        for (file, (original, libraries)) in std::mem::take(&mut self.originals) {
            let elf = &mut files[file.index()].elf;
            elf.assume(&original);
            elf.version_needs.iter_mut().zip(libraries).for_each(|(need, library)| need.library = library);
        }
        for (file, linkage) in outcome {
            let elf = &mut files[file.index()].elf;
            let libraries = elf.version_needs.iter().map(|need| need.library.clone()).collect();
            self.originals.insert(file, (elf.linkage(), libraries));
            elf.assume(&linkage);
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.assume(BTreeMap::new());
    }
}
