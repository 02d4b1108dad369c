//! What NVIDIA's container toolkit does as it starts an image: it mounts some of the host's driver, and runs
//! `ldconfig`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::ld_config;
use super::open::Image;
use crate::read::input::{ContainerStart, installed_path, location};
use crate::read::scan::cuda::libraries::{self, Role};
use crate::support::{file_name, may_be_library};

pub const CAPABILITIES: &str = "NVIDIA_DRIVER_CAPABILITIES";

/// A part of the driver that the packages need, and that the image does not ask for.
pub struct MissingCapability {
    pub capability: &'static str,
    pub library: String,
    /// The list that would have all that is needed.
    pub wanted: String,
}

impl Image {
    /// The loader's cache is made again only for a container that gets a GPU.
    pub fn start(&self, has_gpu: bool) -> ContainerStart {
        let system_folders = Vec::from_iter(self.system.glibc_default_folders().iter().map(location));
        let libraries = system_folders.iter().flat_map(|folder| self.system.files.children(folder));
        let repointed = libraries.filter(|path| self.is_repointed(path)).map(|path| installed_path(&path));
        ContainerStart {
            repointed: HashSet::from_iter(repointed),
            loader_cache: has_gpu.then(|| self.new_cache(&system_folders)),
        }
    }

    /// `ldconfig` points a link at the newest library of its folder, which may be the image's own driver.
    fn is_repointed(&self, path: &Path) -> bool {
        let (files, name) = (&self.system.files, path.to_string_lossy());
        if libraries::role_of(&name) != Some(Role::Driver) || !files.is_symlink(path) {
            return false;
        }
        let Ok(real) = files.canonicalize(path) else { return true };
        real.parent() != path.parent() || files.stat(&real).is_ok_and(|(_, size)| size == 0)
    }

    fn new_cache(&self, system_folders: &[PathBuf]) -> Vec<(String, String)> {
        let files = &self.system.files;
        let listed = ld_config::folders(files).into_iter().filter_map(|line| self.real_folder(&line.folder));
        let mut cache = Vec::new();
        for folder in listed.chain(system_folders.iter().cloned()).unique() {
            for path in files.children(&folder) {
                let name = file_name(&path.to_string_lossy()).to_string();
                if name.starts_with("lib") && may_be_library(&name) && files.is_file(&path) {
                    cache.push((name, installed_path(&folder)));
                }
            }
        }
        cache
    }

    /// `needed` are the names of the libraries that the packages need.
    pub fn missing_capabilities<'a>(&self, needed: impl Iterator<Item = &'a str>) -> Vec<MissingCapability> {
        let given = self.system.variable(CAPABILITIES).unwrap_or_default().to_string_lossy();
        let given = if given.is_empty() { "compute,utility".into() } else { given };
        let given = Vec::from_iter(given.split(',').map(str::trim));
        let mut missing =
            Vec::from_iter(needed.filter_map(|name| Some((libraries::capability(name)?, name))));
        missing.retain(|(capability, _)| !given.contains(capability) && !given.contains(&"all"));
        missing.sort();
        missing.dedup_by_key(|(capability, _)| *capability);
        let wanted = given.iter().copied().chain(missing.iter().map(|(capability, _)| *capability)).join(",");
        let row = |(capability, name): (_, &str)| MissingCapability {
            capability,
            library: name.into(),
            wanted: wanted.clone(),
        };
        missing.into_iter().map(row).collect()
    }
}
