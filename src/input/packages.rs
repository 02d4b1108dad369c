//! The packages under a path, opened one at a time so that memory stays flat.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::block_cache::BlockCache;
use super::entry::{ELF_MAGIC, Entry, Origin};
use super::package::{Kind, Package};
use super::wheel::has_wheel_suffix;
use super::{archive, folder};
use crate::support::error::{Obstacle, ReadResult};
use crate::support::gaps::Gaps;
use crate::support::limits::Limits;
use crate::support::pattern::file_name;
use crate::support::source::{DiskFile, Source};

pub struct Packages<'a> {
    limits: &'a Limits,
    /// The next one is last.
    pending: Vec<Pending>,
}

enum Pending {
    Path(PathBuf),
    Nested { name: String, outer: PathBuf, entry: Entry },
    Open(Package),
}

impl<'a> Packages<'a> {
    pub fn under(path: &Path, limits: &'a Limits) -> Self {
        Self { limits, pending: vec![Pending::Path(path.into())] }
    }

    /// What cannot be opened on the way goes into `gaps`.
    pub fn next(&mut self, gaps: &mut Gaps) -> Option<Package> {
        loop {
            let (opened, name) = match self.pending.pop()? {
                Pending::Open(package) => return Some(package),
                Pending::Path(path) => (self.open_path(&path, gaps), path.to_string_lossy().into()),
                Pending::Nested { name, outer, entry } => {
                    (self.open_nested(&name, outer, &entry, gaps), name)
                }
            };
            if let Err(error) = opened {
                gaps.refuse(&name, None, error);
            }
        }
    }

    fn open_path(&mut self, path: &Path, gaps: &mut Gaps) -> ReadResult<()> {
        let metadata = std::fs::metadata(path)?;
        if metadata.is_dir() {
            let (tree, archives) = folder::walk(path, gaps);
            self.pending.extend(archives.into_iter().rev().map(Pending::Path));
            self.pending.push(Pending::Open(tree));
            return Ok(());
        }
        if !metadata.is_file() {
            return Err(Obstacle::NotAnInput.because("not a regular file or a folder"));
        }
        let (name, source) = (path.to_string_lossy(), DiskFile::open(path)?);
        if source.read_up_to(0, 4)? == ELF_MAGIC && !has_wheel_suffix(&name) {
            let (member, origin) = (file_name(&name).to_string(), Origin::Disk(path.into()));
            let entries =
                vec![Entry { path: member.clone(), installed: member, size: source.size(), origin }];
            self.pending
                .push(Pending::Open(Package { entries, ..Package::empty(&name, Kind::File, path.into()) }));
            return Ok(());
        }
        let package = archive::open(&name, path.into(), Arc::new(source), self.limits, gaps)?;
        if package.wheel.has_dist_info || has_wheel_suffix(&name) {
            self.pending.push(Pending::Open(package));
        } else {
            self.open_artifact(package);
        }
        Ok(())
    }

    /// A CI artifact: a zip of wheels, and perhaps of loose files too.
    fn open_artifact(&mut self, mut artifact: Package) {
        let wheels = artifact.entries.extract_if(.., |entry| has_wheel_suffix(&entry.path));
        let nested = |entry: Entry| Pending::Nested {
            name: format!("{}/{}", artifact.name, entry.path),
            outer: artifact.location.clone(),
            entry,
        };
        let wheels: Vec<_> = wheels.map(nested).collect();
        self.pending.push(Pending::Open(Package { kind: Kind::Folder, ..artifact }));
        self.pending.extend(wheels.into_iter().rev());
    }

    fn open_nested(&mut self, name: &str, outer: PathBuf, entry: &Entry, gaps: &mut Gaps) -> ReadResult<()> {
        let source = entry.open()?;
        source.verify()?;
        let package = archive::open(name, outer, Arc::new(BlockCache::new(source)), self.limits, gaps)?;
        self.pending.push(Pending::Open(package));
        Ok(())
    }
}
