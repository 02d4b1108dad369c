//! Walks a build tree. A file and its symbolic links count once.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::entry::{Entry, Origin};
use super::package::{Package, PackageKind};
use super::wheel::has_wheel_suffix;
use crate::support::{ErrorKind, Skip, Unchecked, is_library_path};

struct FolderWalk<'a> {
    root: &'a Path,
    unchecked: &'a mut Unchecked,
    tree: Package,
    /// The name in the tree of each file and folder met, by its real path.
    seen: HashMap<PathBuf, String>,
    links: VecDeque<PathBuf>,
}

pub fn walk(root: &Path, unchecked: &mut Unchecked) -> Package {
    let tree = Package::empty(&root.to_string_lossy(), PackageKind::Folder, root.into());
    let mut walk = FolderWalk { root, unchecked, tree, seen: HashMap::new(), links: VecDeque::new() };
    let real_root = root.canonicalize().unwrap_or_else(|_| root.into());
    walk.descend(root, &real_root);
    // Links come last, so that a file goes by its own name where it has one in the tree.
    while let Some(link) = walk.links.pop_front() {
        let name = walk.name_of(&link);
        match link.canonicalize() {
            Ok(real) if walk.seen.contains_key(&real) => {
                walk.tree.symlinks.push((name, walk.seen[&real].clone()))
            }
            Ok(real) if real_root.starts_with(&real) => {}
            Ok(real) => walk.descend(&link, &real),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let reason = format!("the link cannot be followed: {error}");
                walk.unchecked.refuse(&walk.tree.name, Some(&name), ErrorKind::Io.because(reason));
            }
            Err(_) if is_library_path(&name) || has_wheel_suffix(&name) => {
                walk.unchecked.skip(
                    &walk.tree.name,
                    Some(&name),
                    Skip::DeadLink,
                    "a link that leads nowhere",
                );
            }
            Err(_) => {}
        }
    }
    walk.tree
}

impl FolderWalk<'_> {
    fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(self.root).unwrap_or(path).to_string_lossy().into()
    }

    /// Walks `real`, which the tree knows as `start`.
    fn descend(&mut self, start: &Path, real: &Path) {
        let shown = |path: &Path| match path.strip_prefix(real) {
            Ok(rest) if !rest.as_os_str().is_empty() => start.join(rest),
            _ => start.into(),
        };
        let mut items = WalkDir::new(real).sort_by_file_name().into_iter();
        while let Some(item) = items.next() {
            let (item, metadata) =
                match item.and_then(|item| item.metadata().map(|metadata| (item, metadata))) {
                    Ok(found) => found,
                    Err(error) => {
                        let name = error.path().map(|path| self.name_of(&shown(path)));
                        let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                        self.unchecked.refuse(&self.tree.name, name.as_deref(), ErrorKind::Io.because(cause));
                        continue;
                    }
                };
            let path = shown(item.path());
            let name = self.name_of(&path);
            if metadata.is_symlink() {
                self.links.push_back(path);
            } else if let Some(first) = self.seen.get(item.path()) {
                self.tree.symlinks.push((name, first.clone()));
                if metadata.is_dir() {
                    items.skip_current_dir();
                }
            } else {
                self.seen.insert(item.path().into(), name.clone());
                if metadata.is_file() {
                    let (size, origin) = (metadata.len(), Origin::Disk(path));
                    self.tree.entries.push(Entry { path: name.clone(), installed: name, size, origin });
                }
            }
        }
    }
}
