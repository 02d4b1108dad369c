//! Where a target system's loader looks, whatever file asks. Paths are canonical, without the first slash.

use std::collections::HashMap;

use super::ld_cache;
use super::target::{TargetSystem, location};
use crate::support::folder_of;

impl TargetSystem {
    pub fn real_folder(&self, path: &str) -> Option<String> {
        self.real_path(path).filter(|real| self.files.is_dir(&location(real)))
    }

    /// The entries of `LD_LIBRARY_PATH`, as they are written. To glibc an empty one is the working directory.
    pub fn library_path(&self) -> Vec<String> {
        let list = self.variable("LD_LIBRARY_PATH").unwrap_or_default().to_string_lossy();
        list.split([':', ';']).filter(|_| !list.is_empty()).map(String::from).collect()
    }

    pub fn glibc_default_folders(&self) -> Vec<String> {
        let triplet = format!("{}-linux-gnu", self.machine);
        // Debian's glibc lies in a folder named for the machine, and does not search lib64.
        let has_libc = |lib: &&str| self.files.exists(&location(format!("{lib}/{triplet}/libc.so.6")));
        let lib64 = if ["lib", "usr/lib"].iter().any(has_libc) { "" } else { "/lib64:/usr/lib64" };
        self.real_folders(&format!("/lib/{triplet}:/usr/lib/{triplet}:{lib64}:/lib:/usr/lib"))
    }

    pub fn musl_default_folders(&self) -> Vec<String> {
        let configured = self.files.read_text(&location(format!("etc/ld-musl-{}.path", self.machine)));
        self.real_folders(configured.as_deref().unwrap_or("/lib:/usr/local/lib:/usr/lib"))
    }

    /// Each name in glibc's cache, with its folder.
    pub fn cached_libraries(&self) -> Vec<(String, String)> {
        if let Some(made_at_start) = &self.at_start.loader_cache {
            return made_at_start.clone();
        }
        let cache = self.files.read("/etc/ld.so.cache".as_ref()).unwrap_or_default();
        let (mut real_folders, mut libraries) = (HashMap::new(), Vec::new());
        for (name, path) in ld_cache::entries(&cache) {
            let real =
                real_folders.entry(folder_of(path)).or_insert_with_key(|folder| self.real_folder(folder));
            libraries.extend(real.clone().map(|folder| (name.into(), folder)));
        }
        libraries
    }

    fn real_folders(&self, list: &str) -> Vec<String> {
        let paths = list.split([':', '\n']).filter(|path| !path.is_empty());
        paths.filter_map(|path| self.real_folder(path)).collect()
    }
}
