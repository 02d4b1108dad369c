//! A wheel, an installed distribution, a folder or a single file, as a list of entries.

use std::path::PathBuf;

use super::entry::{Entry, Origin};
use super::installation::Installation;
use super::metadata::Metadata;

#[apply(choice)]
pub enum PackageKind {
    Wheel,
    Folder,
    File,
    /// A distribution in an environment.
    Installed,
}

/// One unit that gets a verdict: a wheel, the loose files of a folder, or a single file.
pub struct Package {
    pub name: String,
    pub kind: PackageKind,
    /// Where it is on disk; for a wheel inside another archive, that archive.
    pub location: PathBuf,
    pub metadata: Metadata,
    pub entries: Vec<Entry>,
    /// Symbolic links inside a folder, as pairs of installed paths: the link, then its target.
    pub symlinks: Vec<(String, String)>,
    /// For a library in a linked folder, the installed path that Python sees, and then the real one.
    pub aliases: Vec<(String, String)>,
    /// For an installed distribution, the recorded files that are not on disk as it shipped them.
    pub mismatches: Vec<RecordMismatch>,
    pub installation: Installation,
}

pub struct RecordMismatch {
    pub path: String,
    pub installed: String,
    pub kind: MismatchKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MismatchKind {
    Deleted,
    /// The library is smaller than recorded, as it also is after `strip`.
    Shorter,
    /// Another distribution's copy is there.
    Overwritten,
    /// Another distribution records the path too, and the file on disk matches neither record.
    Contested,
}

impl Package {
    pub fn empty(name: &str, kind: PackageKind, location: PathBuf) -> Self {
        Self {
            name: name.into(),
            kind,
            location,
            metadata: Metadata::default(),
            entries: vec![],
            symlinks: vec![],
            aliases: vec![],
            mismatches: vec![],
            installation: Installation::default(),
        }
    }

    pub fn size(&self) -> u64 {
        self.entries.iter().map(|entry| entry.size).sum()
    }

    /// `None` for a package that is not in an archive.
    pub fn compressed_size(&self) -> Option<u64> {
        self.entries
            .iter()
            .map(Entry::compressed_size)
            .try_fold(0u64, |sum, size| Some(sum.saturating_add(size?)))
    }

    /// The size of a wheel's file.
    pub fn archive_size(&self) -> Option<u64> {
        match &self.entries.first()?.origin {
            Origin::Archive(archive, _) if self.kind == PackageKind::Wheel => Some(archive.size()),
            _ => None,
        }
    }

    pub fn is_inside_an_archive(&self) -> bool {
        self.location.to_string_lossy() != self.name
    }

    /// The name in messages, such as `torch 2.11.0`.
    pub fn label(&self) -> String {
        match (self.metadata.project(), &self.metadata.version) {
            (Some(project), Some(version)) => format!("{project} {version}"),
            (Some(project), None) => project,
            (None, _) => self.name.clone(),
        }
    }
}
