//! Copies a file or a tree, with some files replaced. Links stay links, and files keep their modes.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::support::interrupt;

pub fn copy_tree(input: &Path, replacements: &HashMap<PathBuf, PathBuf>, copy: &Path) -> io::Result<()> {
    if !input.is_dir() {
        return copy_file(input, replacements.get(input), copy);
    }
    for item in WalkDir::new(input) {
        let item = item?;
        let (path, kind) = (item.path(), item.file_type());
        let target = copy.join(path.strip_prefix(input).map_err(io::Error::other)?);
        match replacements.get(path) {
            _ if kind.is_dir() || item.depth() == 0 => {
                DirBuilder::new().mode(path.metadata()?.mode() | 0o700).create(target)?
            }
            // A wheel behind a link gets a copy of its own, where it was repaired.
            None if kind.is_symlink() => symlink(link_for_copy(path, input)?, target)?,
            None if !kind.is_file() => {
                return Err(io::Error::other(format!("{} is no file, folder or link", path.display())));
            }
            replacement => copy_file(path, replacement, &target)?,
        }
    }
    Ok(())
}

/// A copied link keeps its target, unless the target is in the input: then it leads to the target's copy.
fn link_for_copy(link: &Path, root: &Path) -> io::Result<PathBuf> {
    let (text, root) = (link.read_link()?, root.canonicalize()?);
    let Ok(real) = link.canonicalize() else { return Ok(text) };
    let Ok(inner) = real.strip_prefix(&root) else { return Ok(real) };
    let folder = link.parent().unwrap_or(link).canonicalize()?;
    let depth = folder.strip_prefix(&root).map_or(0, |folder| folder.components().count());
    let stays_inside =
        text.is_relative() && text.components().filter(|part| *part == Component::ParentDir).count() <= depth;
    Ok(if stays_inside { text } else { Path::new("./").join("../".repeat(depth)).join(inner) })
}

fn copy_file(original: &Path, replacement: Option<&PathBuf>, copy: &Path) -> io::Result<()> {
    let metadata = original.metadata()?;
    let file = match replacement {
        Some(replacement) => fs::rename(replacement, copy).and_then(|()| File::open(copy))?,
        None => {
            let mut file = File::create_new(copy)?;
            interrupt::copy(&mut File::open(original)?, &mut file)?;
            file.set_modified(metadata.modified()?).map(|()| file)?
        }
    };
    file.set_permissions(metadata.permissions())?;
    // A full disk may show only here.
    file.sync_data()
}
