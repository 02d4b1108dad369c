//! Which files of an input get probed, and with which recipe.

use std::collections::HashMap;
use std::path::PathBuf;

use super::recipe::Recipe;
use super::workspace::Workspace;
use crate::elf::Kind;
use crate::loader::Libc;
use crate::model::File;
use crate::model::FileId;
use crate::supply::{Links, Subject};
use crate::support::choice::Choice;

pub struct Target<'a> {
    pub subject: Subject<'a>,
    pub links: &'a Links,
    pub index: FileId,
    pub recipe: &'a Recipe,
    pub path: PathBuf,
}

/// Files that a recipe names, with the recipe's number. Where none does, each library that nothing else loads.
pub fn choose(subject: Subject, recipes: &[Recipe]) -> (Vec<(FileId, Option<usize>)>, Vec<FileId>) {
    let (links, files) = (subject.links, subject.links.set());
    let libraries =
        || subject.ids().into_iter().filter(|&index| files[index].elf.kind == Kind::SharedLibrary);
    let is_for = |number: usize, index: FileId| {
        recipes[number].file.as_ref().is_some_and(|glob| glob.matches_path(&files[index].path))
    };
    let pairs = libraries().flat_map(|index| (0..recipes.len()).map(move |number| (index, number)));
    let named: Vec<_> = pairs
        .filter(|&(index, number)| is_for(number, index))
        .map(|(index, number)| (index, Some(number)))
        .collect();
    let roots = libraries().filter(|&index| links.loader.is_root(index));
    if named.is_empty() {
        return (roots.map(|index| (index, None)).collect(), Vec::new());
    }
    let left_out = roots.filter(|index| named.iter().all(|(chosen, _)| chosen != index)).collect();
    (named, left_out)
}

/// Whether the file, or something that it loads, can only live inside Python.
pub fn needs_python(links: &Links, index: FileId) -> bool {
    let uses_python = |file: &File| {
        let is_python_api = |name: &[u8]| name.starts_with(b"Py") || name.starts_with(b"_Py");
        file.elf.is_python_extension
            || file.elf.symbols.imports().any(|symbol| !symbol.weak && is_python_api(symbol.name))
    };
    links.closure(index).files.iter().any(|&loaded| uses_python(&links.set()[loaded]))
}

/// Why this machine cannot load the file at all.
pub fn misfit(links: &Links, index: FileId) -> Option<String> {
    let elf = &links.set()[index].elf;
    let here = std::env::consts::ARCH.replace("powerpc64", "ppc64le");
    if elf.machine != here || elf.bits != 64 {
        return Some(format!("it is built for {}, and this machine is {here}; probe it on {0}", elf.machine));
    }
    let is_musl = links.loader.libc == Libc::Musl;
    (is_musl != cfg!(target_env = "musl")).then(|| {
        format!("it is built for {0}; probe it with an elfcheck built for {0}", links.loader.libc.name())
    })
}

impl<'a> Target<'a> {
    pub fn file(&self) -> &'a File {
        &self.links.set()[self.index]
    }

    /// The file and the bundled libraries that it loads.
    pub fn loaded_files(&self) -> impl Iterator<Item = &'a File> {
        self.links.closure(self.index).files.into_iter().map(|index| &self.links.set()[index])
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
