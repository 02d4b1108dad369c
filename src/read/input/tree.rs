//! A tree of files in memory. Its names are never paths of the host.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::support::Source;

/// The bytes of a file, of which some may not have been kept.
#[derive(Clone)]
pub struct FileBytes {
    pub source: Arc<dyn Source>,
    /// The CRC of the whole file, where that can no longer be computed.
    pub checksum: Option<u32>,
}

#[derive(Clone)]
pub enum TreeNode {
    /// The children, by their places in the tree.
    Folder(BTreeMap<OsString, usize>),
    File(FileBytes),
    Link(PathBuf),
    /// A device or a FIFO.
    Special,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub mode: u32,
    pub user: u64,
    pub group: u64,
}

/// Every path that it takes has no link and no `..` in it.
pub struct Tree {
    nodes: Vec<TreeNode>,
    /// By place. A folder that no member names has none.
    pub access: HashMap<usize, Access>,
}

impl Default for Tree {
    fn default() -> Self {
        Self { nodes: vec![TreeNode::folder()], access: HashMap::new() }
    }
}

impl TreeNode {
    pub fn folder() -> Self {
        Self::Folder(BTreeMap::new())
    }
}

fn names(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.components().filter(|part| matches!(part, Component::Normal(_))).map(Component::as_os_str)
}

impl Tree {
    pub const ROOT: usize = 0;

    pub fn node(&self, place: usize) -> &TreeNode {
        &self.nodes[place]
    }

    pub fn child(&self, folder: usize, name: &OsStr) -> Option<usize> {
        if let TreeNode::Folder(children) = &self.nodes[folder] { children.get(name).copied() } else { None }
    }

    pub fn find(&self, path: &Path) -> Option<usize> {
        names(path).try_fold(Self::ROOT, |folder, name| self.child(folder, name))
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Makes the folders on the way, and gives the node's place. A folder that is put over a folder leaves
    /// its children.
    pub fn insert(&mut self, path: &Path, node: TreeNode) -> usize {
        let (mut names, mut folder) = (names(path).peekable(), Self::ROOT);
        while let Some(name) = names.next() {
            let new = if names.peek().is_some() { TreeNode::folder() } else { node.clone() };
            let kept = self.child(folder, name).filter(|&old| {
                matches!((&self.nodes[old], &new), (TreeNode::Folder(_), TreeNode::Folder(_)))
            });
            folder = kept.unwrap_or_else(|| {
                let place = self.nodes.len();
                self.nodes.push(new);
                if let TreeNode::Folder(children) = &mut self.nodes[folder] {
                    children.insert(name.into(), place);
                }
                place
            });
        }
        folder
    }

    /// Without a name, removes all children.
    pub fn remove(&mut self, folder: &Path, name: Option<&OsStr>) {
        if let Some(TreeNode::Folder(children)) = self.find(folder).map(|place| &mut self.nodes[place]) {
            match name {
                Some(name) => drop(children.remove(name)),
                None => children.clear(),
            }
        }
    }
}
