//! Turns paths into packages: lists of entries whose bytes can be read. Nothing is unpacked.

mod archive;
mod block_cache;
mod decoder;
mod folder;
pub mod foreign;
mod member;
pub mod wheel;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::support::error::{Obstacle, ReadError, ReadResult};
use crate::support::gaps::Gaps;
use crate::support::limits::Limits;
use crate::support::pattern::file_name;
use crate::support::source::{DiskFile, Source};
use wheel::Wheel;

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Wheel,
    Folder,
    File,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wheel => "wheel",
            Self::Folder => "folder",
            Self::File => "file",
        }
    }
}

/// One unit that gets a verdict: a wheel, the loose files of a folder, or a single file.
pub struct Package {
    pub name: String,
    pub kind: Kind,
    /// Where it is on disk; for a wheel inside another archive, that archive.
    pub location: PathBuf,
    pub wheel: Wheel,
    pub entries: Vec<Entry>,
    /// Symbolic links inside a folder, as pairs of installed paths: the link, then its target.
    pub links: Vec<(String, String)>,
}

pub struct Entry {
    pub path: String,
    /// The path under the installation prefix, which is what `$ORIGIN` sees.
    pub installed: String,
    pub size: u64,
    origin: Origin,
}

enum Origin {
    Disk(PathBuf),
    Archive(Arc<dyn Source>, member::Location),
}

impl Entry {
    pub fn open(&self) -> ReadResult<Box<dyn Source>> {
        Ok(match &self.origin {
            Origin::Disk(path) => Box::new(DiskFile::open(path)?),
            Origin::Archive(archive, location) => Box::new(member::Member::open(archive.clone(), *location)?),
        })
    }

    pub fn checksum(&self) -> Option<u32> {
        match &self.origin {
            Origin::Disk(_) => None,
            Origin::Archive(_, location) => Some(location.crc32),
        }
    }
}

/// Hands each package under `path` to `visit`, one at a time so that memory stays flat.
pub fn for_each_package(path: &Path, limits: &Limits, gaps: &mut Gaps, visit: &mut Visit) {
    let name = path.to_string_lossy();
    let opened = std::fs::metadata(path).map_err(ReadError::from).and_then(|metadata| {
        if metadata.is_dir() {
            let (tree, archives) = folder::walk(path, gaps);
            visit(tree, gaps);
            archives.iter().for_each(|archive| for_each_package(archive, limits, gaps, visit));
            Ok(())
        } else if metadata.is_file() {
            open_file(path, &name, limits, gaps, visit)
        } else {
            Err(Obstacle::NotAnInput.because("not a regular file or a folder"))
        }
    });
    if let Err(error) = opened {
        gaps.refuse(&name, None, error);
    }
}

pub type Visit<'a> = dyn FnMut(Package, &mut Gaps) + 'a;

fn open_file(path: &Path, name: &str, limits: &Limits, gaps: &mut Gaps, visit: &mut Visit) -> ReadResult<()> {
    let source = DiskFile::open(path)?;
    let location = path.to_path_buf();
    if source.read_up_to(0, 4)? == ELF_MAGIC && !has_wheel_suffix(name) {
        let member = file_name(name).to_string();
        let origin = Origin::Disk(location.clone());
        let entries = vec![Entry { path: member.clone(), installed: member, size: source.size(), origin }];
        let wheel = Wheel::default();
        visit(Package { name: name.into(), kind: Kind::File, location, wheel, entries, links: vec![] }, gaps);
        return Ok(());
    }
    let mut outer = archive::open(name, location, Arc::new(source), limits, gaps)?;
    if outer.wheel.has_dist_info || has_wheel_suffix(name) {
        visit(outer, gaps);
        return Ok(());
    }
    // A CI artifact: a zip of wheels, and perhaps of loose files too.
    let inner: Vec<_> = outer.entries.extract_if(.., |entry| has_wheel_suffix(&entry.path)).collect();
    for entry in &inner {
        let name = format!("{name}/{}", entry.path);
        let opened = entry.open().and_then(|source| {
            source.verify()?;
            let source = Arc::new(block_cache::BlockCache::new(source));
            archive::open(&name, outer.location.clone(), source, limits, gaps)
        });
        match opened {
            Ok(package) => visit(package, gaps),
            Err(error) => gaps.refuse(&name, None, error),
        }
    }
    outer.kind = Kind::Folder;
    visit(outer, gaps);
    Ok(())
}

fn has_wheel_suffix(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, suffix)| suffix.eq_ignore_ascii_case("whl"))
}
