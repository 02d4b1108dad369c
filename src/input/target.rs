//! The system in which an environment is looked up. The code that reads an environment asks only this.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct TargetSystem {
    /// The folder that stands for its `/`. It is canonical.
    pub root: PathBuf,
    /// As `uname -m` names it.
    pub machine: &'static str,
    pub variables: HashMap<OsString, OsString>,
    pub working_folder: PathBuf,
    pub home: Option<PathBuf>,
}

impl TargetSystem {
    /// The system that elfcheck runs on.
    pub fn host() -> Self {
        let (variables, working_folder) = (env::vars_os().collect(), env::current_dir().unwrap_or_default());
        Self {
            root: "/".into(),
            machine: env::consts::ARCH,
            variables,
            working_folder,
            home: env::home_dir(),
        }
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Where elfcheck finds a path that the system's own files or variables name.
    pub fn locate(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.working_folder.join(path);
        self.root.join(path.strip_prefix("/").unwrap_or(&path))
    }

    /// The reverse of `locate`, without the first slash, as `Entry::installed` has it. `None` outside the
    /// root.
    pub fn installed_path(&self, location: &Path) -> Option<String> {
        Some(location.strip_prefix(&self.root).ok()?.to_string_lossy().into())
    }

    /// The installed path of what a path leads to, with every link followed.
    pub fn real_path(&self, path: impl AsRef<Path>) -> Option<String> {
        self.installed_path(&self.locate(path).canonicalize().ok()?)
    }
}
