//! What packages open and check after their import: the files of `data/run-time/`, and those of the user.

mod cuda;
mod format;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use pep508_rs::pep440_rs::Version;

use crate::input::Metadata;
use crate::requirements::Versions;
use crate::support::{Document, LibraryName, UsageError, embedded};
pub use cuda::CudaRelease;
use format::DataFile;
pub use format::{Companion, Description, Feature, Front, Same};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/run_time.rs"));
static BUILT_IN: LazyLock<Vec<DataFile>> =
    LazyLock::new(|| FILES.iter().map(|(_, text)| embedded(text)).collect());

/// The user's files, which come before the built-in ones.
#[derive(Clone, Default)]
pub struct PackageData(Arc<[DataFile]>);

#[derive(Clone, Copy)]
pub struct Described<'a> {
    pub entry: &'a Description,
    /// The release is newer than any that an entry holds for, and gets the newest entry.
    pub is_newer: bool,
}

impl PackageData {
    pub fn load(paths: &[PathBuf]) -> Result<Self, UsageError> {
        let load = |path: &PathBuf| DataFile::read(&Document::read(path)?);
        paths.iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.0.iter().chain(BUILT_IN.iter())
    }

    pub fn describe(&self, metadata: &Metadata) -> Option<Described<'_>> {
        let project = metadata.project()?;
        let all = self.files().flat_map(|file| &file.package);
        let entries =
            Vec::from_iter(all.filter(|entry| entry.projects.iter().any(|glob| glob.matches(&project))));
        let release = entries.first().and(metadata.version.as_ref())?.parse::<Version>().ok()?.only_release();
        if let Some(entry) = entries.iter().find(|entry| entry.versions.0.contains(&release)) {
            return Some(Described { entry, is_newer: false });
        }
        let newest = entries.into_iter().max_by_key(|entry| &entry.versions.0)?;
        let is_newer = newest.versions.0.is_disjoint(&Versions::higher_than(release));
        is_newer.then_some(Described { entry: newest, is_newer })
    }

    /// For a project that need not be installed, by its first entry that names one.
    pub fn companion(&self, project: &str) -> Option<&Companion> {
        let all = self.files().flat_map(|file| &file.package);
        let mut entries = all.filter(|entry| entry.projects.iter().any(|glob| glob.matches(project)));
        entries.find_map(|entry| entry.companion.as_ref())
    }

    /// For a library that opens its parts at run time.
    pub fn front(&self, name: &LibraryName) -> Option<&Front> {
        let fits = |front: &&Front| {
            front.library == name.stem && front.major.is_none_or(|own| Some(own) == name.major())
        };
        self.files().flat_map(|file| &file.front).find(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_file_is_valid_as_a_users() {
        for (name, text) in FILES {
            assert!(DataFile::read(&Document::new(name, text)).is_ok(), "{name}");
        }
    }

    #[test]
    fn a_newer_release_gets_the_newest_entry_and_an_older_one_none() {
        let data = PackageData::default();
        let described = |version: &str| {
            let metadata = Metadata {
                name: Some("TorchAudio".into()),
                version: Some(version.into()),
                ..Metadata::default()
            };
            data.describe(&metadata)
                .map(|each| (each.entry.companion.as_ref().unwrap().same == Same::Major, each.is_newer))
        };
        assert_eq!(described("2.11.0+cu130"), Some((false, false)));
        assert_eq!(described("2.11.1"), Some((true, false)));
        assert_eq!(described("2.12.0.dev1"), Some((true, true)));
        assert_eq!(described("0.13.1"), None);
    }
}
