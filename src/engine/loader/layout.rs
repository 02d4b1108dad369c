//! The installed tree, as far as the set itself supplies it.

use foldhash::{HashMap, HashSet};
use index_vec::{IndexVec, define_index_type};

use crate::read::model::{DistributionId, FileId, Set};
use crate::support::{file_name, folder_of};

define_index_type! { pub struct FolderId = u32; }
define_index_type! { pub struct OtherId = u32; }

/// What lies at a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Elf(FileId),
    Other(OtherId),
    Unreadable,
}

impl Node {
    pub fn elf(self) -> Option<FileId> {
        if let Self::Elf(file) = self { Some(file) } else { None }
    }
}

/// A file that is not ELF.
pub struct Other {
    pub installed: String,
    /// A phrase that follows "it is".
    pub what: &'static str,
}

#[derive(Default)]
pub struct Layout {
    pub folders: IndexVec<FolderId, String>,
    pub others: IndexVec<OtherId, Other>,
    by_path: HashMap<String, FolderId>,
    symlinks: HashMap<String, String>,
    /// For each file name, the folders that hold one.
    by_name: HashMap<String, Vec<(FolderId, Node)>>,
    /// What lies on disk: of two distributions' files at one path, the later one.
    by_folder: HashMap<FolderId, HashMap<String, Node>>,
}

impl Layout {
    /// Indexes the files that have one of the `wanted` names.
    pub fn new(set: &Set, wanted: &HashSet<&str>) -> Self {
        let mut layout = Self::default();
        layout.add_folder("");
        for (id, _) in set.distributions() {
            layout.install(set, id, wanted);
        }
        layout
    }

    fn install(&mut self, set: &Set, id: DistributionId, wanted: &HashSet<&str>) {
        let (distribution, package) = (&set[id], &set[id].package);
        let files = set.files_of(id).map(|file| (&set[file].installed, Node::Elf(file)));
        let unreadable = distribution.unreadable.iter().map(|path| (path, Node::Unreadable));
        let nodes: HashMap<_, _> = files.chain(unreadable).collect();
        self.symlinks.extend(package.symlinks.iter().cloned());
        let entries = package.entries.iter().map(|entry| (&entry.installed, &entry.installed));
        for (path, target) in entries.chain(package.symlinks.iter().map(|(link, target)| (link, target))) {
            let folder = self.add_folder(folder_of(path));
            if !wanted.contains(file_name(path)) {
                continue;
            }
            let node = match nodes.get(target) {
                Some(node) => *node,
                None => {
                    let what = distribution.non_elf.get(target).map_or("not an ELF file", Into::into);
                    Node::Other(self.others.push(Other { installed: target.clone(), what }))
                }
            };
            self.by_name.entry(file_name(path).into()).or_default().push((folder, node));
            self.by_folder.entry(folder).or_default().insert(file_name(path).into(), node);
        }
    }

    fn add_folder(&mut self, path: &str) -> FolderId {
        let mut missing = path;
        while !self.by_path.contains_key(missing) {
            self.by_path.insert(missing.into(), self.folders.push(missing.into()));
            missing = folder_of(missing);
        }
        self.by_path[path]
    }

    pub fn named(&self, name: &str) -> &[(FolderId, Node)] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn in_folder(&self, folder: FolderId, name: &str) -> Option<Node> {
        self.by_folder.get(&folder)?.get(name).copied()
    }

    /// A folder by its own path, with no link or `..` in it.
    pub fn exact_folder(&self, path: &str) -> Option<FolderId> {
        self.by_path.get(path).copied()
    }

    /// Follows a path as the kernel does, so `missing/..` fails.
    pub fn folder(&self, path: &str) -> Option<FolderId> {
        let mut current = self.by_path[""];
        for part in path.split('/') {
            let here = &self.folders[current];
            current = match part {
                "" | "." => current,
                ".." if here.is_empty() => return None,
                ".." => self.by_path[folder_of(here)],
                _ if here == "lib" && part.starts_with("python3.") => {
                    self.child(here, part).or_else(|| self.child(here, "python3"))?
                }
                _ => self.child(here, part)?,
            };
        }
        Some(current)
    }

    fn child(&self, parent: &str, name: &str) -> Option<FolderId> {
        let path = if parent.is_empty() { name.into() } else { format!("{parent}/{name}") };
        self.by_path.get(self.symlinks.get(&path).unwrap_or(&path)).copied()
    }
}
