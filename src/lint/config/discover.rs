//! Finds and reads the config file.

use std::path::{Path, PathBuf};

use super::options::Options;
use crate::support::{Document, TomlTable, UsageError};

pub struct ConfigFile {
    pub path: PathBuf,
    pub document: Document,
    pub options: Options,
    /// Where the options, each override and each recipe start in the text, so that a mistake is shown there.
    pub start: usize,
    pub override_starts: Vec<usize>,
    pub recipe_starts: Vec<usize>,
}

/// The nearest config, from the working directory upward. `elfcheck.toml` wins within a folder.
pub fn discover() -> Result<Option<ConfigFile>, UsageError> {
    let start =
        std::env::current_dir().map_err(|error| format!("cannot find the working directory: {error}"))?;
    let candidates = start
        .ancestors()
        .flat_map(|folder| ["elfcheck.toml", "pyproject.toml"].map(|name| folder.join(name)));
    for path in candidates.filter(|path| path.is_file()) {
        if let Some(found) = read(path.strip_prefix(&start).unwrap_or(&path))? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub fn named(path: &Path) -> Result<ConfigFile, UsageError> {
    read(path)?.ok_or_else(|| format!("{} has no [tool.elfcheck] table", path.display()).into())
}

fn read(path: &Path) -> Result<Option<ConfigFile>, UsageError> {
    let document = Document::read(path)?;
    let is_project = path.ends_with("pyproject.toml");
    // Mistakes in a pyproject.toml that never mentions elfcheck are some other tool's to report.
    if is_project && !document.text().contains("elfcheck") {
        return Ok(None);
    }
    let section = match TomlTable::of_tool(&document, "elfcheck")? {
        Some(section) => section,
        None if is_project => return Ok(None),
        None => TomlTable::root(&document)?,
    };
    let (start, [override_starts, recipe_starts]) =
        (section.start(), ["override", "recipe"].map(|key| section.starts_of(key)));
    let options = anchored(Options::read(section)?, path);
    Ok(Some(ConfigFile { path: path.into(), document, options, start, override_starts, recipe_starts }))
}

/// Paths in a config start from its own folder.
fn anchored(mut options: Options, config: &Path) -> Options {
    let folder = config.parent().unwrap_or(Path::new(""));
    let outputs = options.output.iter_mut().map(|output| &mut output.path);
    // A bare name such as `python3` is looked up on PATH.
    let python = options.python.as_mut().filter(|python| python.components().count() > 1);
    let lists = [&mut options.rules, &mut options.package_data, &mut options.library_path, &mut options.with];
    for path in lists.into_iter().flatten().chain(outputs).chain(python) {
        *path = folder.join(&path);
    }
    options
}
