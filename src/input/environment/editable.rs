//! The folders that `.pth` files and editable installs add to a site folder. Their code is read as text.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::locate::{children, read_text};
use super::record::Owner;

/// The folders and archives that a `.pth` file lists.
pub fn listed_in(pth: &Path) -> Vec<PathBuf> {
    let text = read_text(pth).unwrap_or_default();
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.filter_map(|line| pth.parent()?.join(line).canonicalize().ok()).collect()
}

/// Where a distribution's modules lie outside its site folder.
pub fn sources(owner: &Owner, site: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for path in owner.claims.iter().map(|claim| &claim.path).filter(|path| path.parent() == Some(site)) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".pth") {
            sources.extend(listed_in(path));
        } else if name.contains("editable") && name.ends_with(".py") {
            sources.extend(mapped_in(&read_text(path).unwrap_or_default()));
        }
    }
    sources.retain(|source| source.is_dir() && !source.starts_with(site));
    sources
}

/// setuptools' finder has the paths in `MAPPING`, and meson-python's loader in its call of `install`.
fn mapped_in(code: &str) -> Vec<PathBuf> {
    let mapping = code.lines().find(|line| line.starts_with("MAPPING"));
    let statement = mapping.or_else(|| Some(code.split_once("\ninstall(")?.1)).unwrap_or_default();
    let paths = statement.split(['\'', '"']).filter(|text| text.starts_with('/')).map(Path::new);
    paths.filter_map(folder_for).filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// A module is mapped without its suffix, so its folder stands for it. A path that is gone has none.
fn folder_for(path: &Path) -> Option<&Path> {
    if path.is_dir() {
        return Some(path);
    }
    let (folder, start) = (path.parent()?, format!("{}.", path.file_name()?.to_str()?));
    let is_module = |child: &PathBuf| {
        let suffix = child.file_name().and_then(|name| name.to_str()?.strip_prefix(&start));
        suffix.is_some_and(|suffix| matches!(suffix.rsplit('.').next(), Some("py" | "so")))
    };
    children(folder).iter().any(is_module).then_some(folder)
}

/// The files under a source folder that Python could import or load from a package.
pub fn files_under(source: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_importable = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_output = entry.depth() == 1 && ["build", "dist", "target", "node_modules"].contains(&&*name);
        let is_environment =
            || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| entry.path().join(mark).exists());
        entry.depth() == 0
            || !entry.file_type().is_dir()
            || (name.chars().all(|c| c.is_alphanumeric() || c == '_') && !is_output && !is_environment())
    };
    WalkDir::new(source)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_importable)
        .flatten()
        .map(DirEntry::into_path)
}

/// The modules and regular packages directly in a folder of the search path, with their files. The folder may
/// be a home or a project, so nothing else in it is walked.
pub fn modules_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_module = |child: &PathBuf| child.is_file() || child.join("__init__.py").exists();
    children(folder).into_iter().filter(is_module).flat_map(|child| files_under(&child))
}
