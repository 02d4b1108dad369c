//! The folders that `.pth` files and editable installs add to a site folder. Their code is read as text.

use std::path::{Path, PathBuf};

use super::locate::is_marked;
use super::record::Owner;
use crate::read::input::files::Files;

/// The folders and archives that a `.pth` file lists.
pub fn listed_in(files: &Files, pth: &Path) -> Vec<PathBuf> {
    let text = files.read_text(pth).unwrap_or_default();
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.filter_map(|line| files.canonicalize(&pth.parent()?.join(line)).ok()).collect()
}

/// Where a distribution's modules lie outside its site folder.
pub fn sources(files: &Files, owner: &Owner, site: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for path in owner.claims.iter().map(|claim| &claim.path).filter(|path| path.parent() == Some(site)) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".pth") {
            sources.extend(listed_in(files, path));
        } else if name.contains("editable") && name.ends_with(".py") {
            sources.extend(mapped_in(files, &files.read_text(path).unwrap_or_default()));
        }
    }
    sources.retain(|source| files.is_dir(source) && !source.starts_with(site));
    sources
}

/// setuptools' finder has the paths in `MAPPING`, and meson-python's loader in its call of `install`.
fn mapped_in(files: &Files, code: &str) -> Vec<PathBuf> {
    let mapping = code.lines().find(|line| line.starts_with("MAPPING"));
    let statement = mapping.or_else(|| Some(code.split_once("\ninstall(")?.1)).unwrap_or_default();
    let paths = statement.split(['\'', '"']).filter(|text| text.starts_with('/')).map(Path::new);
    paths
        .filter_map(|path| folder_for(files, path))
        .filter_map(|folder| files.canonicalize(folder).ok())
        .collect()
}

/// A module is mapped without its suffix, so its folder stands for it. A path that is gone has none.
fn folder_for<'a>(files: &Files, path: &'a Path) -> Option<&'a Path> {
    if files.is_dir(path) {
        return Some(path);
    }
    let (folder, start) = (path.parent()?, format!("{}.", path.file_name()?.to_str()?));
    let is_module = |child: &PathBuf| {
        let suffix = child.file_name().and_then(|name| name.to_str()?.strip_prefix(&start));
        suffix.is_some_and(|suffix| matches!(suffix.rsplit('.').next(), Some("py" | "so")))
    };
    files.children(folder).iter().any(is_module).then_some(folder)
}

/// The files under a source folder that Python could import or load from a package. A file gives itself.
pub fn files_under(files: &Files, source: &Path) -> Vec<PathBuf> {
    let is_importable = |folder: &Path, depth| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_output = depth == 1 && ["build", "dist", "target", "node_modules"].contains(&&*name);
        name.chars().all(|c| c.is_alphanumeric() || c == '_') && !is_output && !is_marked(files, folder)
    };
    let (mut found, _) = files.walk(source, is_importable);
    found.push(source.into());
    found.sort();
    found
}

/// The modules and regular packages directly in a folder of the search path, with their files. The folder may
/// be a home or a project, so nothing else in it is walked.
pub fn modules_in(files: &Files, folder: &Path) -> Vec<PathBuf> {
    let is_module = |child: &PathBuf| files.is_file(child) || files.exists(&child.join("__init__.py"));
    files
        .children(folder)
        .into_iter()
        .filter(is_module)
        .flat_map(|child| files_under(files, &child))
        .collect()
}
