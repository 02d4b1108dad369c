//! The part of a file's facts that a fix may change.

use super::file::Elf;

#[derive(Clone, PartialEq)]
pub struct Linkage {
    /// A fix may rename a needed library, and never adds or removes one.
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub executable_stack: Option<bool>,
}

impl Linkage {
    /// Each needed name that `after` changes, with its new name.
    pub fn renamed<'a>(&'a self, after: &'a Self) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.needed.iter().zip(&after.needed).filter(|(old, new)| old != new)
    }
}

impl Elf {
    pub fn linkage(&self) -> Linkage {
        let (needed, rpath, runpath) = (self.needed.clone(), self.rpath.clone(), self.runpath.clone());
        Linkage { needed, rpath, runpath, executable_stack: self.executable_stack }
    }

    /// Changes the facts, and not the file.
    pub fn set_linkage(&mut self, linkage: &Linkage) {
        for (old, new) in self.linkage().renamed(linkage) {
            for need in self.version_needs.iter_mut().filter(|need| need.library == *old) {
                need.library.clone_from(new);
            }
        }
        Linkage {
            needed: self.needed,
            rpath: self.rpath,
            runpath: self.runpath,
            executable_stack: self.executable_stack,
        } = linkage.clone();
    }
}
