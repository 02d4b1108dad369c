//! Whether the source proves that a module lacks a name or a submodule.

use std::cell::RefCell;
use std::iter::successors;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::evaluator::Evaluator;
use super::steps::{ImportHook, ModuleId, Step, Unbound};
use crate::read::input::Entry;
use crate::read::model::{DistributionId, Set};
use crate::read::python::syntax::Namespacing;
use crate::read::python::{word_hash, word_hashes};

/// The words of each distribution's Python. Its files are read only until a word is found.
#[derive(Default)]
pub struct Vocabulary<'a>(RefCell<HashMap<DistributionId, ReadSoFar<'a>>>);

struct ReadSoFar<'a> {
    hashes: HashSet<u64>,
    /// The outermost come last, and are read first.
    left: Vec<&'a Entry>,
    has_unread_file: bool,
}

impl<'a> Vocabulary<'a> {
    /// A file that cannot be read may hold any word.
    pub fn has(&self, set: &'a Set, id: DistributionId, word: &str) -> bool {
        const AT_ONCE: usize = 64;
        let (mut all, hash) = (self.0.borrow_mut(), word_hash(word.as_bytes()));
        let read = all.entry(id).or_insert_with(|| {
            let entries = &set[id].package.entries;
            let mut left = Vec::from_iter(entries.iter().filter(|entry| entry.path.ends_with(".py")));
            left.sort_by_key(|entry| std::cmp::Reverse(entry.path.matches('/').count()));
            let has_unread_file = entries.iter().any(|entry| entry.path.ends_with(".pyc"));
            ReadSoFar { hashes: HashSet::default(), left, has_unread_file }
        });
        while !read.hashes.contains(&hash) && !read.has_unread_file {
            if read.left.is_empty() {
                return false;
            }
            let next = read.left.split_off(read.left.len().saturating_sub(AT_ONCE));
            for words in next.par_iter().map(|entry| word_hashes(&*entry.open()?)).collect::<Vec<_>>() {
                read.has_unread_file |= words.is_err();
                read.hashes.extend(words.unwrap_or_default());
            }
        }
        true
    }
}

impl<'a> Evaluator<'a> {
    /// Whether a module makes its names on demand.
    pub fn has_getter(&self, id: ModuleId) -> bool {
        let module = &self.modules[id];
        let replaces_itself =
            |step: &Step| matches!(step, Step::Hook(_, ImportHook::Module(name)) if *name == module.name);
        self.namespaces[id].names.contains_key("__getattr__")
            || module.steps.iter().any(|step| step.holds(&replaces_itself))
    }

    /// Without a vocabulary, only a plain module's own statements can prove it.
    pub fn lacks(&self, wanted: &Unbound, vocabulary: Option<&Vocabulary<'a>>) -> bool {
        let (namespace, name) = (&self.namespaces[wanted.module], &*wanted.name);
        let Some(owner) = self.modules[wanted.module].owner else { return false };
        let is_package = !namespace.folders.is_empty();
        let extensions = || self.set[owner].files.iter().filter(|file| file.elf.is_python_extension);
        let is_never_written = || {
            vocabulary.is_some_and(|words| !words.has(self.set, owner, name))
                && !extensions().any(|file| file.has_text(name))
        };
        let is_bound =
            namespace.names.contains_key(name) || namespace.globals.iter().any(|each| each == name);
        let is_absent = match namespace.namespacing {
            // Any code of the package can put a submodule into `sys.modules`, but must then name it.
            _ if wanted.is_submodule => is_package && is_never_written(),
            _ if is_bound => false,
            Namespacing::Computed => false,
            // A single module that answers for any name, as `sh` does, has no table of them.
            _ if self.has_getter(wanted.module) && !is_package => false,
            Namespacing::Plain if !self.has_getter(wanted.module) => true,
            // Cython packs its strings.
            _ => !extensions().any(|file| file.is_cythons()) && is_never_written(),
        };
        let mut packages = successors(Some(wanted.module), |&id| self.modules[id].parent);
        is_absent
            && !packages.any(|id| self.namespaces[id].has_other_folders)
            && !self.builtins.finder.interpreter.is_in(&namespace.folders, name)
    }
}
