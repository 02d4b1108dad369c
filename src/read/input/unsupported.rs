//! Files that stand for packages and that elfcheck does not read, with what to run instead.

use crate::support::quote::{command, operand};
use crate::support::{file_name, has_suffix};

/// The start and the end of a name, and the command that installs what such a file lists.
const LOCK_FILES: [(&str, &str, &str); 8] = [
    ("uv", ".lock", "uv sync"),
    ("poetry", ".lock", "poetry install"),
    ("pdm", ".lock", "pdm sync"),
    ("Pipfile", ".lock", "pipenv sync"),
    ("pixi", ".lock", "pixi install"),
    ("conda-lock", ".yml", "conda-lock install"),
    ("pylock", ".toml", "uv pip install -r"),
    ("requirements", ".txt", "pip install -r"),
];

pub fn is_conda_package(path: &str) -> bool {
    has_suffix(path, ".conda")
}

/// What a file that was given by its path is, where its name tells.
pub fn explain(path: &str) -> Option<String> {
    if is_conda_package(path) {
        let extract = command(["cph", "extract", "--dest", "unpacked", &operand(path)]);
        return Some(format!(
            "it is a conda package, which elfcheck does not open; \
             check its files with `{extract} && elfcheck unpacked`"
        ));
    }
    let name = file_name(path);
    let (.., install) =
        LOCK_FILES.iter().find(|(start, end, _)| name.starts_with(start) && name.ends_with(end))?;
    let file = install.ends_with(" -r").then(|| operand(path));
    let install = command(install.split(' ').chain(file.as_deref()));
    Some(format!(
        "it is a lock or requirements file, which names packages and does not hold them; \
         install them with `{install}`, and run `elfcheck doctor` in that environment"
    ))
}
