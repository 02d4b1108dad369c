//! The packages under a path, opened one at a time so that memory stays flat.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{Entry, Origin};
use super::inner::seekable;
use super::package::{Package, PackageKind};
use super::wheel::has_wheel_suffix;
use super::{archive, file_type, folder, loose, unsupported};
use crate::support::{
    ARCHIVE_NESTING, DiskFile, ErrorKind, Limits, ReadResult, Skip, Unchecked, enforce, has_suffix,
};

const COMPRESSED_TARS: [&str; 5] = [".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst"];

pub struct Packages<'a> {
    limits: &'a Limits,
    /// A stack: the last is opened next.
    pending: Vec<Pending>,
    /// What the archives inside the current archive have inflated to, so that nesting cannot multiply it.
    nested_size: u64,
}

enum Pending {
    Path(PathBuf),
    Inner(Inner),
    Open(Box<Package>),
}

/// An archive inside a folder or another archive.
struct Inner {
    name: String,
    /// The file on disk that holds it.
    location: PathBuf,
    entry: Entry,
    depth: usize,
    /// The archive is data inside a wheel. Only further wheels in it are checked.
    is_data: bool,
}

impl<'a> Packages<'a> {
    pub fn under(path: &Path, limits: &'a Limits) -> Self {
        Self { limits, pending: vec![Pending::Path(path.into())], nested_size: 0 }
    }

    /// Loose ELF files, as one package.
    pub fn of_files(paths: &[&Path], limits: &'a Limits) -> Self {
        let pending = match loose::package(paths) {
            Ok(package) => vec![Pending::Open(package.into())],
            // Each then gives its own error.
            Err(_) => paths.iter().rev().map(|path| Pending::Path(path.into())).collect(),
        };
        Self { limits, pending, nested_size: 0 }
    }

    /// What cannot be opened on the way goes into `unchecked`.
    pub fn next(&mut self, unchecked: &mut Unchecked) -> Option<Package> {
        loop {
            match self.pending.pop()? {
                Pending::Open(package) => return Some(*package),
                Pending::Path(path) => {
                    if let Err(error) = self.open_path(&path, unchecked) {
                        unchecked.refuse(&path.to_string_lossy(), None, error);
                    }
                }
                Pending::Inner(inner) => match self.open_inner(&inner, unchecked) {
                    // A test suite's data is often broken on purpose, and no installer opens it.
                    Err(error) if inner.is_data && error.kind != ErrorKind::PastLimit => {
                        unchecked.skip(&inner.name, None, Skip::UnopenedArchive, error.to_string());
                    }
                    Err(error) => unchecked.refuse(&inner.name, None, error),
                    Ok(()) => {}
                },
            }
        }
    }

    fn open_path(&mut self, path: &Path, unchecked: &mut Unchecked) -> ReadResult<()> {
        let metadata = std::fs::metadata(path)?;
        if metadata.is_dir() {
            let tree = folder::walk(path, unchecked);
            self.queue(tree, 0, false, unchecked);
            return Ok(());
        }
        if !metadata.is_file() {
            bail!(NotAnInput, "not a regular file or a folder");
        }
        let (name, source) = (path.to_string_lossy(), DiskFile::open(path)?);
        if loose::is_loose_file(path) {
            self.pending.push(Pending::Open(loose::package(&[path])?.into()));
            return Ok(());
        }
        if let Some(reason) = unsupported::explain(&name) {
            return Err(ErrorKind::NotAnInput.because(reason));
        }
        let package = archive::open(&name, path.into(), Arc::new(source), self.limits, unchecked)?;
        self.queue(package, 1, false, unchecked);
        Ok(())
    }

    fn open_inner(&mut self, inner: &Inner, unchecked: &mut Unchecked) -> ReadResult<()> {
        let Inner { name, entry, depth, .. } = inner;
        if *depth > ARCHIVE_NESTING {
            bail!(PastLimit, "archives nest past the limit of {ARCHIVE_NESTING} levels");
        }
        self.nested_size = if *depth == 0 { 0 } else { self.nested_size.saturating_add(entry.size) };
        let what = "the size of the archives inside one archive, in bytes,";
        enforce(what, self.nested_size, self.limits.inflated_size, "--max-inflated-size")?;
        let source = entry.open()?;
        if has_suffix(name, ".tar") && !file_type::tar_holds_zip(&*source)? {
            return Ok(());
        }
        if has_suffix(name, ".zip") && !file_type::may_be_archive(&*source)? {
            let reason = format!("not a zip: it is {}", file_type::describe(&*source)?);
            unchecked.skip(name, None, Skip::UnopenedArchive, reason);
            return Ok(());
        }
        let source = seekable(entry, source)?;
        let mut own = Unchecked::default();
        let package = archive::open(name, inner.location.clone(), source, self.limits, &mut own)?;
        if !inner.is_data || has_wheel_suffix(name) {
            unchecked.absorb(own);
        }
        self.queue(package, depth + 1, inner.is_data, unchecked);
        Ok(())
    }

    /// Queues a package and the archives in it. A zip without metadata, such as a CI artifact, is a folder.
    fn queue(&mut self, mut package: Package, depth: usize, is_data: bool, unchecked: &mut Unchecked) {
        let is_wheel = depth > 0 && (package.metadata.format.is_some() || has_wheel_suffix(&package.name));
        let is_archive = |path: &str| [".whl", ".zip", ".tar"].iter().any(|suffix| has_suffix(path, suffix));
        // An archive that is not a proper wheel may be a renamed CI artifact.
        let holds_data =
            is_data || (is_wheel && package.metadata.format.is_some() && has_wheel_suffix(&package.name));
        let mut inner = Vec::new();
        for entry in &package.entries {
            if is_archive(&entry.path) {
                let (name, location) = match &entry.origin {
                    Origin::Disk(path) => (path.to_string_lossy().into(), path.clone()),
                    Origin::Archive(..) | Origin::Layer(_) => {
                        (format!("{}/{}", package.name, entry.path), package.location.clone())
                    }
                };
                inner.push(Pending::Inner(Inner {
                    name,
                    location,
                    entry: entry.clone(),
                    depth,
                    is_data: holds_data,
                }));
            } else if !holds_data && COMPRESSED_TARS.iter().any(|suffix| has_suffix(&entry.path, suffix)) {
                let reason = "a compressed tar, such as an sdist, is not opened";
                unchecked.skip(&package.name, Some(&entry.path), Skip::UnopenedArchive, reason);
            } else if !holds_data && unsupported::is_conda_package(&entry.path) {
                let reason =
                    "a conda package is not opened; unpack it with `cph extract`, and check the folder";
                unchecked.skip(&package.name, Some(&entry.path), Skip::UnopenedArchive, reason);
            }
        }
        if !is_wheel {
            package.kind = PackageKind::Folder;
            package.entries.retain(|entry| !has_wheel_suffix(&entry.path));
        }
        // A folder's own files come before its wheels, and an artifact's after.
        let own = (is_wheel || !is_data).then(|| Pending::Open(package.into()));
        let (first, last) = if is_wheel || depth == 0 { (own, None) } else { (None, own) };
        self.pending.extend(last.into_iter().chain(inner.into_iter().rev()).chain(first));
    }
}
