//! One search for one name, along a file's own paths and those that it inherits.

use std::collections::HashMap;

use super::config::{LoaderConfig, Machine, Precedence};
use super::layout::{FolderId, Layout, Node};
use super::libc::Libc;
use super::search_path;
use crate::read::elf::Kind;
use crate::read::model::{FileId, PerFile, Set};
use crate::support::{file_name, folder_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    Rpath,
    Runpath,
    Inherited,
    EarlierLoad,
    Path,
    LibraryPath,
    ProgramPath,
    /// The loader's cache, or its default folders.
    System,
    /// No search finds it. Only an earlier step of an import can have loaded it.
    Preload,
    /// Python code is taken to have loaded it before a search would find another copy.
    PreloadOverSearch,
}

/// The result of a search inside the set.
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

    /// Orders results, so that a library can be reported with its worst result under any root.
    pub(super) fn severity(self) -> u8 {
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
    /// What the program has loaded before any root, by name.
    pub program_libraries: HashMap<&'a str, FileId>,
    pub program: Option<FileId>,
    config: &'a LoaderConfig,
}

impl<'a> Search<'a> {
    pub fn new(set: &'a Set, libc: Libc, layout: &'a Layout, config: &'a LoaderConfig) -> Self {
        let program = config.machine.as_ref().and_then(|machine| set.installed_at(machine.program.as_ref()?));
        let (folders, program_libraries) = (PerFile::default(), HashMap::new());
        let mut search = Self { set, libc, layout, folders, program_libraries, program, config };
        search.folders = set.per_file(|id, file| {
            let searched = search_path::entries(&file.elf, libc).filter(|entry| entry.searched);
            searched.filter_map(|entry| search.folder(id, entry.text())).collect()
        });
        search
    }

    fn folder(&self, file: FileId, path: &str) -> Option<FolderId> {
        let origin = self.set[file].folder();
        match &self.config.machine {
            Some(machine) => self
                .layout
                .exact_folder(machine.folders.get(&Machine::destination(path, origin, self.libc)?)?),
            None => self.layout.folder(&search_path::expand(path, origin, self.libc)?),
        }
    }

    pub fn inherits(&self, file: FileId) -> bool {
        self.libc.passes_paths_on(&self.set[file].elf)
    }

    pub fn find(&self, requester: FileId, name: &str, inherited: &[FolderId]) -> Found {
        if name.contains('/') {
            let is_followed = self.libc == Libc::Glibc || !name.contains('$');
            let folder = self.folder(requester, folder_of(name)).filter(|_| is_followed);
            return self.first_in(folder.map(|folder| (folder, Via::Path)), file_name(name), requester);
        }
        if let Some(&library) = self.program_libraries.get(name) {
            return Found::Library(library, Via::EarlierLoad);
        }
        let found = self.along_paths(requester, name, inherited);
        let beaten_by = match found {
            Found::Nothing(_) => Precedence::Nothing,
            Found::Library(_, Via::System) => Precedence::SystemFolders,
            Found::Library(_, Via::LibraryPath) => Precedence::LibraryPath,
            _ => return found,
        };
        let preload =
            self.config.preloads.get(&self.set.owner(requester)).and_then(|preloads| preloads.get(name));
        let preload = preload
            .filter(|preload| preload.precedence >= beaten_by && Some(preload.file) != found.library());
        let via = if found.library().is_some() { Via::PreloadOverSearch } else { Via::Preload };
        preload.map_or(found, |preload| Found::Library(preload.file, via))
    }

    fn along_paths(&self, requester: FileId, name: &str, inherited: &[FolderId]) -> Found {
        let own_tag = if self.set[requester].elf.runpath.is_some() { Via::Runpath } else { Via::Rpath };
        let own = self.folders[requester].iter().map(|&folder| (folder, own_tag));
        let tags = own.chain(inherited.iter().map(|&folder| (folder, Via::Inherited)));
        let Some(machine) = &self.config.machine else { return self.first_in(tags, name, requester) };
        let known = |path: &String, via| Some((self.layout.exact_folder(path)?, via));
        let program = self.program.filter(|&program| self.inherits(program) && self.inherits(requester));
        let from_program = program.into_iter().flat_map(|program| &self.folders[program]);
        let tags = tags.chain(from_program.map(|&folder| (folder, Via::ProgramPath)));
        let library_path = machine.library_path.iter().filter_map(|path| known(path, Via::LibraryPath));
        let system = machine.system_folders(name).filter_map(|path| known(path, Via::System));
        // Only glibc's RPATH comes before the user's setting.
        match self.libc == Libc::Glibc && own_tag == Via::Rpath {
            true => self.first_in(tags.chain(library_path).chain(system), name, requester),
            false => self.first_in(library_path.chain(tags).chain(system), name, requester),
        }
    }

    fn first_in(
        &self,
        folders: impl IntoIterator<Item = (FolderId, Via)>,
        name: &str,
        requester: FileId,
    ) -> Found {
        if self.layout.named(name).is_empty() {
            return Found::Nothing(None);
        }
        let mut passed_over = None;
        for (folder, via) in folders {
            let Some(node) = self.layout.in_folder(folder, name) else { continue };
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
