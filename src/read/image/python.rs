//! The Python that an image runs, and its other environments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::open::Image;
use crate::read::input::environment::Environment;
use crate::read::scan::read_tables;
use crate::support::{ErrorKind, Limits, ReadResult, first_few};

const NAMES: [&str; 2] = ["python3", "python"];

impl Image {
    /// Without a path, that of the Python on the image's `PATH`.
    pub fn environment(&mut self, path: Option<&Path>, limits: &Limits) -> ReadResult<Environment> {
        let found = path.map_or_else(|| self.python_on_path(), |path| Ok(path.into())).and_then(|path| {
            let reason = format!("it has no Python environment at {}", path.display());
            let is_there =
                path.components().count() == 1 || self.system.files.exists(&self.system.locate(&path));
            let found = if is_there { Environment::at(&path, &self.system) } else { Ok(None) };
            found
                .map_err(|error| error.kind.because(format!("{}: {error}", path.display())))?
                .ok_or(ErrorKind::NothingToCheck.because(reason))
        });
        let mut environment = found.map_err(|error| match &self.environments(None)[..] {
            [] => error,
            others => error.kind.because(format!(
                "{error}. Name one of its environments after the image: {}",
                first_few(others, 8)
            )),
        })?;
        let programs = environment
            .interpreter
            .iter()
            .map(PathBuf::as_path)
            .chain(["/bin/sh", "/usr/bin/env"].map(Path::new));
        let machine_of = |program| {
            read_tables(&*self.system.files.file(program, "").ok()?.open().ok()?, "", limits, false).ok()
        };
        self.system.machine =
            programs.filter_map(machine_of).next().map(|file| file.elf.machine).unwrap_or_default();
        environment.system.machine.clone_from(&self.system.machine);
        Ok(environment)
    }

    /// A shell would pass over a link that leads nowhere, and run a Python that was not meant.
    fn python_on_path(&self) -> ReadResult<PathBuf> {
        let (system, files) = (&self.system, &self.system.files);
        let folders = system.variable("PATH").into_iter().flat_map(std::env::split_paths);
        let mut paths = folders.flat_map(|folder| NAMES.map(|name| system.locate(folder.join(name))));
        match paths.find(|path| files.is_file(path) || files.is_symlink(path)) {
            Some(path) if files.is_file(&path) => Ok(path),
            Some(path) => {
                bail!(NothingToCheck, "{} is a link to a Python that the image does not have", path.display())
            }
            None => bail!(NothingToCheck, "it has no Python on its PATH"),
        }
    }

    /// The prefixes that have packages and an interpreter, less that of the environment which is checked.
    pub fn environments(&self, checked: Option<&Environment>) -> Vec<String> {
        const DEEPEST: usize = 32;
        let files = &self.system.files;
        let enters = |folder: &Path, depth| {
            let is = |names: &[&str]| names.iter().any(|name| folder.ends_with(name));
            let is_kernels = depth == 1 && is(&["proc", "sys", "dev"]);
            depth <= DEEPEST
                && !is_kernels
                && !is(&["site-packages", "dist-packages", "pkgs", "node_modules"])
        };
        let sites = files.walk("/".as_ref(), enters).0.into_iter();
        let sites = sites.filter(|path| path.ends_with("site-packages") || path.ends_with("dist-packages"));
        let prefixes = sites.filter(|site| !files.children(site).is_empty()).filter_map(|site| {
            let has_python =
                |prefix: &&Path| NAMES.iter().any(|name| files.is_file(&prefix.join("bin").join(name)));
            let is_checked = checked.is_some_and(|checked| checked.sites.contains(&site));
            site.ancestors()
                .skip(3)
                .take(2)
                .find(has_python)
                .filter(|_| !is_checked)
                .map(|prefix| prefix.display().to_string())
        });
        BTreeSet::from_iter(prefixes).into_iter().collect()
    }
}
