//! `sys.path`, as `site.py` would build it, without the standard library.

use std::env;
use std::path::PathBuf;

use super::editable;
use super::locate::Environment;
use crate::read::input::files::Files;

/// The code in these `.pth` files provides no module that is not in the standard library or on disk.
const HARMLESS: [&str; 3] = ["distutils-precedence.pth", "_virtualenv.pth", "-nspkg.pth"];

#[derive(Default)]
pub struct SearchPath {
    /// Canonical, and in order.
    pub folders: Vec<PathBuf>,
    /// A `.pth` file runs code, or an archive is on the path.
    pub has_import_hooks: bool,
}

impl SearchPath {
    /// With `is_for_this_user`, `PYTHONPATH` and the user's site folder count too.
    pub fn of(environment: &Environment, is_for_this_user: bool) -> Self {
        let (system, mut sites) = (&environment.system, environment.sites.clone());
        let (files, mut path) = (&system.files, Self::default());
        if let Some((site, position)) = environment.user_site.clone().filter(|_| is_for_this_user) {
            sites.insert(position.min(sites.len()), site);
        }
        let listed = system.variable("PYTHONPATH").filter(|list| is_for_this_user && !list.is_empty());
        listed.iter().flat_map(env::split_paths).for_each(|entry| path.add(files, system.locate(entry)));
        for site in sites {
            path.add(files, site.clone());
            for pth in files
                .children(&site)
                .iter()
                .filter(|child| child.extension().is_some_and(|suffix| suffix == "pth"))
            {
                let runs_code =
                    files.read_text(pth).unwrap_or_default().lines().any(|line| line.starts_with("import"));
                path.has_import_hooks |=
                    runs_code && !HARMLESS.iter().any(|name| pth.to_string_lossy().ends_with(name));
                editable::listed_in(files, pth).into_iter().for_each(|entry| path.add(files, entry));
            }
        }
        path
    }

    pub fn add(&mut self, files: &Files, entry: PathBuf) {
        match files.canonicalize(&entry) {
            Ok(real) if !files.is_dir(&real) => self.has_import_hooks = true,
            Ok(real) if !self.folders.contains(&real) => self.folders.push(real),
            _ => {}
        }
    }
}
