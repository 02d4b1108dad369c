//! What `doctor --import` names: a module, a script or a notebook, each as a package of one Python file.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::read::input::entry::Entry;
use crate::read::input::package::{Package, PackageKind};
use crate::read::input::target::{TargetSystem, installed_path};
use crate::read::python::plain_python;
use crate::support::{ErrorKind, ReadResult};

#[derive(Clone)]
pub struct UserProgram {
    /// As the user wrote it.
    pub name: String,
    /// `None` for a module.
    pub folder: Option<PathBuf>,
    /// No import leads to its installed path.
    pub entry: Entry,
}

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<NotebookCell>,
}

#[derive(Deserialize)]
struct NotebookCell {
    cell_type: String,
    source: CellSource,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CellSource {
    Lines(Vec<String>),
    Whole(String),
}

pub fn is_notebook(name: &str) -> bool {
    name.to_lowercase().ends_with(".ipynb")
}

fn is_module_name(name: &str) -> bool {
    name.split('.').all(|part| {
        part.starts_with(|c: char| !c.is_numeric()) && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

impl UserProgram {
    pub fn named(name: &str, system: &TargetSystem) -> ReadResult<Self> {
        let (is_notebook, is_script) = (is_notebook(name), name.to_lowercase().ends_with(".py"));
        if is_module_name(name) && !is_notebook && !is_script {
            let entry = Entry::in_memory(
                "__main__.py".into(),
                format!("{name}.main.py"),
                format!("import {name}").into(),
            );
            return Ok(Self { name: name.into(), folder: None, entry });
        }
        let Ok(path) = system.files.canonicalize(&system.locate(name)) else {
            bail!(
                NotAnInput,
                "--import takes a module's name, a script or a notebook, and there is no such file"
            );
        };
        let bytes = system.files.read(&path)?;
        let code = if is_notebook { notebook_code(&bytes)?.into() } else { bytes };
        let entry =
            Entry::in_memory("__main__.py".into(), format!("{}.main.py", installed_path(&path)), code);
        Ok(Self { name: name.into(), folder: path.parent().map(Path::to_path_buf), entry })
    }

    pub fn package(&self) -> Package {
        let name = if self.folder.is_some() { self.name.clone() } else { format!("--import {}", self.name) };
        Package {
            entries: vec![self.entry.clone()],
            ..Package::empty(&name, PackageKind::Folder, PathBuf::new())
        }
    }
}

/// The code cells in order, without IPython's own commands.
fn notebook_code(bytes: &[u8]) -> ReadResult<String> {
    let notebook: Notebook =
        serde_json::from_str(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'))
            .map_err(|error| ErrorKind::Corrupt.because(format!("it is not a valid notebook: {error}")))?;
    let mut code = String::new();
    for cell in notebook.cells.into_iter().filter(|cell| cell.cell_type == "code") {
        let text = match cell.source {
            CellSource::Lines(lines) => lines.concat(),
            CellSource::Whole(text) => text,
        };
        code += &plain_python(&text);
    }
    Ok(code)
}
