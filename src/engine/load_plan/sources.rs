//! Parses Python files on other threads, ahead of the evaluator, which needs them one after another.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use rayon::Scope;

use super::finder::{Finder, FoundModule, InstalledFile};
use super::standard::is_standard;
use crate::read::input::Entry;
use crate::read::python::read_module;
use crate::read::python::syntax::{ModuleSyntax, Statement};
use crate::support::{ErrorKind, ReadResult};

type ParsedOnce = Arc<OnceLock<Mutex<Option<ReadResult<ModuleSyntax>>>>>;

pub struct Sources<'a> {
    pub finder: &'a Finder<'a>,
    /// By installed path.
    slots: Mutex<HashMap<String, ParsedOnce>>,
}

/// The module that `from ..a import` means, in a package. `None` above the top.
pub fn absolute_name(package: &str, module: &str, level: u32) -> Option<String> {
    let base = (1..level).try_fold(package, |name, _| Some(name.rsplit_once('.')?.0))?;
    match (level, base, module) {
        (0, ..) => Some(module.into()),
        (_, "", _) => None,
        (.., "") => Some(base.into()),
        _ => Some(format!("{base}.{module}")),
    }
}

/// The value of `__package__`.
pub fn package_of<'n>(module: &'n str, folders: &[String]) -> &'n str {
    if folders.is_empty() { module.rsplit_once('.').map_or("", |(package, _)| package) } else { module }
}

fn read(entry: &Entry) -> ReadResult<ModuleSyntax> {
    let source = entry.open()?;
    let is_whole = source.size() >= entry.size;
    read_module(&*source, is_whole).map_err(|error| match error.kind {
        ErrorKind::Corrupt if !is_whole => ErrorKind::Truncated.because("the file is cut short"),
        _ => error,
    })
}

impl<'a> Sources<'a> {
    pub fn new(finder: &'a Finder<'a>) -> Self {
        Self { finder, slots: Mutex::default() }
    }

    /// `None` where the file was taken before, under another name.
    pub fn take<'s>(
        &'s self,
        entry: &Entry,
        package: &str,
        scope: &Scope<'s>,
    ) -> Option<ReadResult<ModuleSyntax>> {
        let (slot, _) = self.slot(entry);
        let parsed = slot.get_or_init(|| self.parse(entry, package, scope));
        parsed.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Also says whether the slot is new.
    fn slot(&self, entry: &Entry) -> (ParsedOnce, bool) {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        match slots.get(&entry.installed) {
            Some(slot) => (slot.clone(), false),
            None => (slots.entry(entry.installed.clone()).or_default().clone(), true),
        }
    }

    fn parse<'s>(
        &'s self,
        entry: &Entry,
        package: &str,
        scope: &Scope<'s>,
    ) -> Mutex<Option<ReadResult<ModuleSyntax>>> {
        let module = read(entry);
        if let Ok(module) = &module {
            self.read_ahead(&module.body, package, scope);
        }
        Mutex::new(Some(module))
    }

    /// Imports under `if` are left to the evaluator, which may decide against them.
    fn read_ahead<'s>(&'s self, block: &[Statement], package: &str, scope: &Scope<'s>) {
        for statement in block {
            match statement {
                Statement::Import { module, .. } => drop(self.start(module, scope)),
                Statement::ImportFrom { module, level, names } => {
                    let Some(module) = absolute_name(package, module, *level) else { continue };
                    let folders = self.start(&module, scope);
                    for (name, _) in names.iter().filter(|_| !folders.is_empty()) {
                        self.start_one(&format!("{module}.{name}"), name, &folders, scope);
                    }
                }
                Statement::Try { body, .. } => self.read_ahead(body, package, scope),
                _ => {}
            }
        }
    }

    /// Starts to parse a module and its packages, and gives its `__path__`.
    pub fn start<'s>(&'s self, module: &str, scope: &Scope<'s>) -> Vec<String> {
        let mut folders =
            if is_standard(module, None) { Vec::new() } else { self.finder.interpreter.search_path.clone() };
        let mut end = 0;
        for part in module.split('.') {
            end += usize::from(end > 0) + part.len();
            folders = self.start_one(&module[..end], part, &folders, scope);
        }
        folders
    }

    fn start_one<'s>(
        &'s self,
        module: &str,
        last: &str,
        folders: &[String],
        scope: &Scope<'s>,
    ) -> Vec<String> {
        let (member, folders): (Option<InstalledFile>, _) = match self.finder.find(last, folders) {
            FoundModule::Module { member, folders, .. } => (Some(member), folders),
            FoundModule::Namespace { folders, .. } => (None, folders),
            FoundModule::Nothing => (None, Vec::new()),
        };
        if let Some(entry) = member.and_then(InstalledFile::source)
            && let (slot, true) = self.slot(entry)
        {
            let package = package_of(module, &folders).to_string();
            scope.spawn(move |scope| _ = slot.get_or_init(|| self.parse(entry, &package, scope)));
        }
        folders
    }
}
