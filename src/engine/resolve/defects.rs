//! Which damage to a file stops the loader.

use super::graph::DependencyGraph;
use crate::engine::loader::{Libc, system};
use crate::read::elf::{Defect, DefectKind};
use crate::read::model::FileId;

impl DependencyGraph {
    pub fn refuses(&self, file: FileId, defect: &Defect) -> bool {
        let loader = &self.loader;
        if loader.libc == Libc::Musl && defect.kind.only_glibc_refuses() {
            return false;
        }
        if let Some(library) = &defect.library {
            let is_needed = |file: &FileId| self.needs[*file].iter().any(|need| need.name == *library);
            return !system::is_always_loaded(library) && !self.closure(file).iter().any(is_needed);
        }
        let is_imported = |root: FileId| {
            loader.set[root].elf.is_python_extension
                && loader.scope(root).iter().any(|member| member.file == file)
        };
        defect.kind != DefectKind::NoDlopen || loader.roots().any(is_imported)
    }
}
