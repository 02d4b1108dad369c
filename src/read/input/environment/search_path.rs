//! `sys.path`, as `site.py` would build it, without the standard library.

use std::env;
use std::path::{Path, PathBuf};

use super::editable;
use super::locate::Environment;
use crate::read::input::files::Files;
use crate::read::python::added_folders;

/// The code in these `.pth` files provides no module that is not in the standard library or on disk.
const HARMLESS: [&str; 3] = ["distutils-precedence.pth", "_virtualenv.pth", "-nspkg.pth"];

#[derive(Default)]
pub struct SearchPath {
    /// Canonical, and in order.
    pub folders: Vec<PathBuf>,
    /// Code runs as Python starts, or an archive is on the path.
    pub has_import_hooks: bool,
    /// Zipped or not.
    pub(super) eggs: Vec<PathBuf>,
    /// The folders whose `.pth` files were read.
    sites: Vec<PathBuf>,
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
        let listed = listed.iter().flat_map(env::split_paths).map(|entry| system.locate(entry));
        environment.script_folders.iter().cloned().chain(listed).for_each(|entry| path.add(files, entry));
        for site in sites {
            path.add_site(files, site);
        }
        for name in ["sitecustomize.py", "usercustomize.py"] {
            let read = |folder: &PathBuf| Some((files.read_text(&folder.join(name)).ok()?, folder.clone()));
            if let Some((code, folder)) = path.folders.iter().find_map(read) {
                path.run(files, &code, &folder);
            }
        }
        path
    }

    fn add_site(&mut self, files: &Files, site: PathBuf) {
        const MOST_SITES: usize = 64;
        if self.sites.contains(&site) || self.sites.len() == MOST_SITES {
            return;
        }
        self.sites.push(site.clone());
        self.add(files, site.clone());
        for child in files.children(&site) {
            // From 3.15 on, such a file names functions to call.
            self.has_import_hooks |= child.extension().is_some_and(|suffix| suffix == "start");
            if child.extension().is_none_or(|suffix| suffix != "pth") {
                continue;
            }
            editable::listed_in(files, &child).into_iter().for_each(|entry| self.add(files, entry));
            let is_harmless = HARMLESS.iter().any(|name| child.to_string_lossy().ends_with(name));
            let text = files.read_text(&child).unwrap_or_default();
            for code in text.lines().filter(|line| line.starts_with("import") && !is_harmless) {
                self.run(files, code, &site);
            }
        }
    }

    fn run(&mut self, files: &Files, code: &str, site: &Path) {
        self.has_import_hooks = true;
        for folder in added_folders(code) {
            match folder.is_site {
                true => self.add_site(files, site.join(folder.path)),
                false => self.add(files, site.join(folder.path)),
            }
        }
    }

    pub fn add(&mut self, files: &Files, entry: PathBuf) {
        let Ok(real) = files.canonicalize(&entry) else { return };
        if real.extension().is_some_and(|suffix| suffix == "egg") && !self.eggs.contains(&real) {
            self.eggs.push(real.clone());
        }
        if !files.is_dir(&real) {
            self.has_import_hooks = true;
        } else if !self.folders.contains(&real) {
            self.folders.push(real);
        }
    }
}
