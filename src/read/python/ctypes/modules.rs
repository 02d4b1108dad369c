//! A package's Python files, each read and parsed when it is first needed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use rayon::prelude::*;
use ruff_python_ast::ModModule;
use ruff_python_parser::Parsed;

use crate::read::python::parse::{read_text, shallow_tree};
use crate::support::{ReadResult, Source};

/// The trees of this much source take some 150 MB.
const MOST_PARSED: u64 = 6 << 20;

pub struct PythonMember<'a> {
    /// From site-packages, or from the top of a folder.
    pub path: &'a str,
    pub size: u64,
    pub has_loader_word: bool,
    pub open: Box<dyn Fn() -> ReadResult<Box<dyn Source>> + Sync + 'a>,
}

pub struct PythonFiles<'a> {
    pub members: &'a [PythonMember<'a>],
    by_name: HashMap<String, usize>,
    texts: Vec<OnceLock<String>>,
    trees: Vec<OnceLock<Option<Parsed<ModModule>>>>,
    parsed: AtomicU64,
}

impl PythonMember<'_> {
    pub(super) fn module_name(&self) -> String {
        self.path.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
    }

    /// The module that `from ..a import` means here.
    pub(super) fn absolute_name(&self, module: &str, level: u32) -> String {
        if level == 0 {
            return module.into();
        }
        let mut parts = Vec::from_iter(self.path.split('/'));
        parts.truncate(parts.len().saturating_sub(level as usize));
        parts.extend(Some(module).filter(|name| !name.is_empty()));
        parts.join(".")
    }
}

impl<'a> PythonFiles<'a> {
    pub fn new(members: &'a [PythonMember<'a>]) -> Self {
        Self {
            members,
            by_name: members.iter().map(PythonMember::module_name).zip(0..).collect(),
            texts: members.iter().map(|_| OnceLock::new()).collect(),
            trees: members.iter().map(|_| OnceLock::new()).collect(),
            parsed: 0.into(),
        }
    }

    pub fn named(&self, module: &str) -> Option<usize> {
        self.by_name.get(module).copied()
    }

    pub fn total_size(&self) -> u64 {
        self.members.iter().map(|member| member.size).sum()
    }

    pub fn text(&self, module: usize) -> &str {
        let read =
            || (self.members[module].open)().and_then(|source| read_text(&*source)).unwrap_or_default();
        self.texts[module].get_or_init(read)
    }

    pub fn mentioning(&self, word: &str) -> Vec<usize> {
        let has_word =
            |module: &usize| memchr::memmem::find(self.text(*module).as_bytes(), word.as_bytes()).is_some();
        (0..self.members.len()).into_par_iter().filter(has_word).collect()
    }

    /// Parses as many of the modules as the limit leaves room for.
    pub fn parse(&self, modules: &[usize]) {
        let mut wanted = Vec::new();
        for &module in modules.iter().filter(|module| self.trees[**module].get().is_none()) {
            let size = self.members[module].size;
            if self.parsed.load(Ordering::Relaxed) + size <= MOST_PARSED {
                self.parsed.fetch_add(size, Ordering::Relaxed);
                wanted.push(module);
            }
        }
        wanted.into_par_iter().for_each(|module| _ = self.trees[module].set(shallow_tree(self.text(module))));
    }

    /// `None` for a module that is not valid, or is past a limit.
    pub fn tree(&self, module: usize) -> Option<&Parsed<ModModule>> {
        self.parse(&[module]);
        self.trees[module].get()?.as_ref()
    }
}
