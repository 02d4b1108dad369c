//! The search of `dlopen` for a plain name, to which a package may add places of its own.

use super::config::Machine;
use super::loaded::Loader;
use super::scope::ScopeEntry;
use super::search_path::{self, PathKind};
use crate::read::model::FileId;
use crate::support::normalise;

impl Loader {
    /// The installed folders that are searched before the system's own. They need not exist. Any of the
    /// `earlier` files may be the one that loaded the caller, and pass its search path on.
    pub fn dlopen_folders(
        &self,
        caller: Option<FileId>,
        earlier: impl Iterator<Item = FileId>,
    ) -> Vec<String> {
        let machine = self.config.machine.as_ref();
        let caller_inherits = caller.is_some_and(|caller| self.inherits(caller));
        let ancestors = earlier.filter(|&file| caller_inherits && self.inherits(file));
        let mut folders = Vec::new();
        for id in caller.into_iter().chain(ancestors).chain(self.global.iter().copied()) {
            let file = &self.set[id];
            for entry in search_path::entries(&file.elf, self.libc).filter(|entry| entry.searched) {
                if entry.kind == PathKind::Absolute && machine.is_none() {
                    continue;
                }
                let Some(path) = Machine::destination(entry.text(), file.folder(), self.libc) else {
                    continue;
                };
                let real = machine.and_then(|machine| machine.folders.get(&path));
                folders.extend(real.cloned().or_else(|| normalise(&path)));
            }
        }
        folders.extend(machine.iter().flat_map(|machine| machine.library_path.clone()));
        folders
    }

    /// Whether the search, made from this file, finds `library` under every root.
    pub fn opens(&self, file: FileId, name: &str, library: FileId) -> bool {
        let holds_name = |folder: &String| {
            let node = self.layout.folder(folder).and_then(|folder| self.layout.in_folder(folder, name));
            node.is_some_and(|node| node.elf().is_some())
        };
        let finds = |scope: &[ScopeEntry]| {
            let Some(index) = scope.iter().position(|member| member.file == file) else { return true };
            let earlier = scope[..index].iter().map(|member| member.file);
            scope.iter().any(|member| member.file == library)
                || self.dlopen_folders(Some(file), earlier).iter().any(holds_name)
        };
        self.roots().all(|root| finds(self.scope(root)))
    }
}
