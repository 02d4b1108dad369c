//! Which files of an input get probed, and with which recipe.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::engine::loader::Libc;
use crate::engine::provider::is_python_symbol;
use crate::engine::resolve::{DependencyGraph, DistView};
use crate::probe::harness::workspace::Workspace;
use crate::probe::recipe::Recipe;
use crate::read::elf::Kind;
use crate::read::model::{File, FileId};
use crate::support::Choice;

pub struct ProbedFile<'a> {
    pub subject: DistView<'a>,
    pub id: FileId,
    pub recipe: &'a Recipe,
    pub path: PathBuf,
}

pub struct Chosen {
    pub file: FileId,
    /// The recipe's number.
    pub recipe: Option<usize>,
}

/// Files that a recipe names, and the roots that this leaves out. Where none is named, every root.
pub fn choose(subject: DistView, recipes: &[Recipe]) -> (Vec<Chosen>, Vec<FileId>) {
    let (mut named, mut other_roots) = (Vec::new(), Vec::new());
    for (id, file) in subject.files().filter(|(_, file)| file.elf.kind == Kind::SharedLibrary) {
        let before = named.len();
        for (number, recipe) in recipes.iter().enumerate() {
            if recipe.file.as_ref().is_some_and(|glob| glob.matches_path(&file.path)) {
                named.push(Chosen { file: id, recipe: Some(number) });
            }
        }
        if named.len() == before && subject.alone().loader.is_root(id) {
            other_roots.push(id);
        }
    }
    if named.is_empty() {
        return (other_roots.into_iter().map(|file| Chosen { file, recipe: None }).collect(), Vec::new());
    }
    (named, other_roots)
}

/// Whether the file, or something that it loads, can only live inside Python.
pub fn needs_python(graph: &DependencyGraph, id: FileId) -> bool {
    let uses_python = |file: &File| {
        file.elf.is_python_extension
            || file.elf.symbols.imports().any(|symbol| !symbol.weak && is_python_symbol(symbol.name))
    };
    graph.closure(id).iter().any(|&loaded| uses_python(&graph.set()[loaded]))
}

/// Why this machine cannot load the file at all.
pub fn incompatibility(graph: &DependencyGraph, id: FileId) -> Option<String> {
    let elf = &graph.set()[id].elf;
    let here = std::env::consts::ARCH.replace("powerpc64", "ppc64le");
    if elf.machine != here || elf.bits != 64 {
        return Some(format!("it is built for {}, and this machine is {here}; probe it on {0}", elf.machine));
    }
    let is_musl = graph.loader.libc == Libc::Musl;
    (is_musl != cfg!(target_env = "musl")).then(|| {
        format!("it is built for {0}; probe it with an elfcheck built for {0}", graph.loader.libc.name())
    })
}

impl<'a> ProbedFile<'a> {
    pub fn file(&self) -> &'a File {
        &self.subject.set()[self.id]
    }

    /// The file and the bundled libraries that it loads.
    pub fn loaded_files(&self) -> impl Iterator<Item = &'a File> {
        self.subject.alone().closure(self.id).into_iter().map(|id| &self.subject.set()[id])
    }

    /// The input's files, by the paths that a memory map shows for them.
    pub fn files_by_path(&self, workspace: &Workspace) -> HashMap<String, &'a File> {
        let real = |file| {
            Some((
                workspace.path_of(self.subject.package(), file).canonicalize().ok()?.to_string_lossy().into(),
                file,
            ))
        };
        self.subject.files().map(|(_, file)| file).filter_map(real).collect()
    }
}
