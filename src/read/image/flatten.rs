//! Lays one layer over the tree of those below it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::layer::{LayerEntry, LayerEntryKind};
use crate::read::input::resolve_in;
use crate::read::input::tree::{Tree, TreeNode};
use crate::support::{Limits, ReadResult, enforce};

const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..opq";

/// The path with the links among its folders followed. Folders that are not there yet count as empty.
fn through_links(tree: &Tree, path: &Path) -> io::Result<PathBuf> {
    let folder = resolve_in(tree, path.parent().unwrap_or(path), false)?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

fn whited_out(path: &Path) -> Option<&[u8]> {
    path.file_name()?.as_bytes().strip_prefix(WHITEOUT)
}

pub fn apply(tree: &mut Tree, members: Vec<LayerEntry>, limits: &Limits) -> ReadResult<()> {
    // A whiteout hides only what lower layers have, wherever it stands in its own.
    let (whiteouts, others): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|member| whited_out(&member.path).is_some());
    // A folder of this layer replaces a link of that name, so no whiteout goes through that link.
    let folders =
        others.iter().filter(|member| matches!(member.kind, LayerEntryKind::Node(TreeNode::Folder(_))));
    for LayerEntry { path, .. } in folders.filter(|_| !whiteouts.is_empty()) {
        if tree.find(path).is_some_and(|place| matches!(tree.node(place), TreeNode::Link(_))) {
            tree.insert(path, TreeNode::folder());
        }
    }
    for LayerEntry { path, .. } in &whiteouts {
        let name = whited_out(path).filter(|name| *name != OPAQUE).map(OsStr::from_bytes);
        if let Some(folder) = through_links(tree, path).ok().as_deref().and_then(Path::parent) {
            tree.remove(folder, name);
        }
    }
    for LayerEntry { path, kind, access } in others {
        let Ok(real) = through_links(tree, &path) else {
            bail!(Corrupt, "the folder of {} is a link that leads in a circle", path.display());
        };
        let node = match kind {
            LayerEntryKind::Node(node) => node,
            LayerEntryKind::HardLink(target) => {
                let found = through_links(tree, &target).ok().and_then(|real| tree.find(&real));
                match found.map(|place| tree.node(place)).filter(|node| !matches!(node, TreeNode::Folder(_)))
                {
                    Some(node) => node.clone(),
                    None => bail!(
                        Corrupt,
                        "{} is a hard link to {}, which is not there",
                        path.display(),
                        target.display()
                    ),
                }
            }
        };
        let place = tree.insert(&real, node);
        tree.access.extend(access.map(|access| (place, access)));
        // One long name can stand for thousands of folders.
        enforce("the number of files and folders", tree.len() as u64 - 1, limits.members, "--max-members")?;
    }
    Ok(())
}
