//! ELF files that are named on the command line.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};

use super::entry::{ELF_MAGIC, Entry};
use super::package::{Package, PackageKind};
use super::wheel::has_wheel_suffix;
use crate::support::{DiskFile, ReadResult, Source};

pub fn is_loose_file(path: &Path) -> bool {
    let start = DiskFile::open(path).and_then(|file| file.read_up_to(0, 4));
    !has_wheel_suffix(&path.to_string_lossy()) && start.is_ok_and(|bytes| bytes == ELF_MAGIC)
}

/// One file goes by its path. Several are one input, which goes by the folder that holds them all.
pub fn package(paths: &[&Path]) -> ReadResult<Package> {
    let absolute = paths.iter().map(path::absolute).collect::<Result<Vec<_>, _>>()?;
    let folder = common_folder(&absolute);
    let location = match paths {
        [only] => only,
        _ if paths.iter().all(|path| path.is_relative()) => Some(common_folder(paths))
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new(".")),
        _ => folder,
    };
    let mut package = Package::empty(&location.to_string_lossy(), PackageKind::File, location.into());
    let mut members = Vec::from_iter(paths.iter().zip(&absolute));
    // A file and its links count once, under the file's own name.
    members.sort_by_key(|(path, _)| path.is_symlink());
    let mut seen = HashMap::<PathBuf, String>::new();
    for (path, whole) in members {
        let member = whole.strip_prefix(folder).unwrap_or(whole).to_string_lossy().into_owned();
        match seen.entry(path.canonicalize()?).or_insert(member.clone()) {
            first if *first != member => package.symlinks.push((member, first.clone())),
            _ => package.entries.push(Entry::on_disk(
                member.clone(),
                member,
                path.metadata()?.len(),
                path.into(),
            )),
        }
    }
    package.entries.dedup_by(|a, b| a.path == b.path);
    Ok(package)
}

fn common_folder(paths: &[impl AsRef<Path>]) -> &Path {
    let mut folders = paths.first().into_iter().flat_map(|first| first.as_ref().ancestors().skip(1));
    folders.find(|folder| paths.iter().all(|path| path.as_ref().starts_with(folder))).unwrap_or(Path::new(""))
}
