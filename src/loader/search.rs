//! One search for one name, along a file's own paths and those that it inherits.

use super::layout::{FolderId, Layout, Node};
use super::libc::Libc;
use super::search_path;
use crate::elf::Kind;
use crate::model::{FileId, PerFile, Set};
use crate::support::pattern::{file_name, folder_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    Rpath,
    Runpath,
    Inherited,
    EarlierLoad,
    Path,
}

/// What a search inside the set came to.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Library(FileId, Via),
    Unreadable,
    /// Nothing, perhaps after passing over a file for another machine.
    Nothing(Option<FileId>),
    Refused(Node),
}

impl Found {
    pub fn library(self) -> Option<FileId> {
        if let Self::Library(file, _) = self { Some(file) } else { None }
    }

    /// A library is judged by the worst that any root makes of it.
    pub(super) fn badness(self) -> u8 {
        match self {
            Self::Library(..) | Self::Unreadable => 0,
            Self::Nothing(None) => 1,
            Self::Nothing(Some(_)) => 2,
            Self::Refused(_) => 3,
        }
    }
}

pub struct Search<'a> {
    pub set: &'a Set,
    pub libc: Libc,
    pub layout: &'a Layout,
    /// Each file's own searched folders that exist in the set.
    pub folders: PerFile<Vec<FolderId>>,
}

impl<'a> Search<'a> {
    pub fn new(set: &'a Set, libc: Libc, layout: &'a Layout) -> Self {
        let folders = set.per_file(|_, file| {
            let searched = search_path::entries(&file.elf, libc).filter(|entry| entry.searched);
            let paths = searched.filter_map(|entry| search_path::expand(entry.text(), file.folder(), libc));
            paths.filter_map(|path| layout.folder(&path)).collect()
        });
        Self { set, libc, layout, folders }
    }

    pub fn find(&self, requester: FileId, name: &str, inherited: &[FolderId]) -> Found {
        let file = &self.set[requester];
        if name.contains('/') {
            let path =
                search_path::expand(name, file.folder(), self.libc).filter(|_| self.libc == Libc::Glibc);
            let folder = path.and_then(|path| self.layout.folder(folder_of(&path)));
            return self.first_in(folder.map(|folder| (folder, Via::Path)), file_name(name), requester);
        }
        let own_tag = if file.elf.runpath.is_some() { Via::Runpath } else { Via::Rpath };
        let own = self.folders[requester].iter().map(|&folder| (folder, own_tag));
        self.first_in(own.chain(inherited.iter().map(|&folder| (folder, Via::Inherited))), name, requester)
    }

    fn first_in(
        &self,
        folders: impl IntoIterator<Item = (FolderId, Via)>,
        name: &str,
        requester: FileId,
    ) -> Found {
        let candidates = self.layout.named(name);
        if candidates.is_empty() {
            return Found::Nothing(None);
        }
        let mut passed_over = None;
        for (folder, via) in folders {
            // Of two distributions' files at one path, the later one is on disk.
            let Some(&(_, node)) = candidates.iter().rfind(|(holder, _)| *holder == folder) else { continue };
            let file = match node {
                Node::Elf(file) => file,
                Node::Unreadable => return Found::Unreadable,
                Node::Other(_) => return Found::Refused(node),
            };
            let candidate = &self.set[file].elf;
            match (candidate.machine == self.set[requester].elf.machine, self.libc) {
                (false, Libc::Glibc) => passed_over = Some(file),
                (true, _) if candidate.kind == Kind::SharedLibrary => return Found::Library(file, via),
                _ => return Found::Refused(node),
            }
        }
        Found::Nothing(passed_over)
    }
}
