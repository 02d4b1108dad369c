//! What is known of packages by name: the files of `data/packages/`, and those of the user.

mod compiler;
mod cuda;
mod file;
mod framework;
mod import_steps;
mod project_glob;
mod run_time;
mod supplier;

use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use itertools::Itertools;
use toml::Spanned;

use crate::read::input::Metadata;
use crate::read::requirements::Versions;
use crate::support::{Document, LibraryName, UsageError, embedded};
pub use compiler::{
    CodeCache, CompilerNeed, CompilerRole, CompilesFor, Only, PlaceStart, RunTimeCompiler, SearchPlace,
    Started,
};
pub use cuda::{CudaRelease, required_release};
use file::DataFile;
pub use framework::{Framework, GpuBuild, Switch};
pub use import_steps::ImportSteps;
pub use run_time::{Companion, Description, Feature, Front, Same};
pub use supplier::{Api, Supplier, VersionBound};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/packages.rs"));
static BUILT_IN: LazyLock<Vec<DataFile>> =
    LazyLock::new(|| FILES.iter().map(|(_, text)| embedded(text)).collect());
/// Every layer asks about packages, so a run's own files stand beside the built-in ones, and are not passed.
static USERS: OnceLock<Vec<DataFile>> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Described {
    pub entry: &'static Description,
    /// The release is newer or older than any that an entry holds for, and gets the nearest entry.
    pub is_outside_data: bool,
}

/// Call this before any lookup. A run that loads its config twice names the same files, so the first counts.
pub fn add_users(paths: &[PathBuf]) -> Result<(), UsageError> {
    let files = paths.iter().map(|path| DataFile::read(&Document::read(path)?)).collect::<Result<_, _>>()?;
    USERS.get_or_init(|| files);
    Ok(())
}

/// The user's come first.
fn files() -> impl Iterator<Item = &'static DataFile> {
    USERS.get().into_iter().flatten().chain(BUILT_IN.iter())
}

fn entries_for(project: &str) -> impl Iterator<Item = &'static Description> {
    let all = files().flat_map(|file| &file.package);
    all.filter(|entry| entry.projects.iter().any(|glob| glob.matches(project)))
}

pub fn describe(metadata: &Metadata) -> Option<Described> {
    let entries = Vec::from_iter(entries_for(&metadata.project()?));
    let release = entries.first().and_then(|_| metadata.release())?;
    if let Some(entry) = entries.iter().find(|entry| entry.versions.0.contains(&release)) {
        return Some(Described { entry, is_outside_data: false });
    }
    let newest = entries.iter().copied().max_by_key(|entry| &entry.versions.0)?;
    if newest.versions.0.is_disjoint(&Versions::higher_than(release.clone())) {
        return Some(Described { entry: newest, is_outside_data: true });
    }
    // What a package opens comes from its own files. A version check that it did not make yet would not.
    let oldest = entries.into_iter().min_by_key(|entry| &entry.versions.0)?;
    let is_older = oldest.versions.0.is_disjoint(&Versions::lower_than(release));
    (is_older && oldest.companion.is_none()).then_some(Described { entry: oldest, is_outside_data: true })
}

/// For a project that need not be installed, by its first entry that names one.
pub fn companion(project: &str) -> Option<&'static Companion> {
    entries_for(project).find_map(|entry| entry.companion.as_ref())
}

/// For a library that opens its parts at run time.
pub fn front(name: &LibraryName) -> Option<&'static Front> {
    let fits = |front: &&Front| {
        front.library == name.stem && front.major.is_none_or(|own| Some(own) == name.major())
    };
    files().flat_map(|file| &file.front).find(fits)
}

/// A user's entry takes the place of the built-in one for its module.
pub fn frameworks() -> impl Iterator<Item = &'static Framework> {
    files().flat_map(|file| &file.framework).unique_by(|framework| &framework.module)
}

/// A user's entry takes the place of the built-in one of its name.
pub fn compilers() -> impl Iterator<Item = &'static RunTimeCompiler> {
    files().flat_map(|file| &file.compiler).unique_by(|compiler| &compiler.name)
}

/// The URL of the index that has a project's builds with a label.
pub fn index(project: &str, label: &str) -> Option<String> {
    Some(files().find_map(|file| file.index.get(project))?.replace("{}", label))
}

pub fn suppliers() -> impl Iterator<Item = &'static Supplier> {
    files().flat_map(|file| &file.supplier).map(Spanned::get_ref)
}

pub fn module_steps(name: &str) -> Option<&'static ImportSteps> {
    files().find_map(|file| file.module.get(name))
}

pub fn function_steps(module: &str, name: &str) -> Option<&'static ImportSteps> {
    static ALL: LazyLock<Vec<(&String, &ImportSteps)>> =
        LazyLock::new(|| files().flat_map(|file| &file.function).collect());
    ALL.iter().find(|(key, _)| key.rsplit_once('.') == Some((module, name))).map(|(_, steps)| *steps)
}

pub fn is_self_contained(module: &str) -> bool {
    files().flat_map(|file| &file.self_contained).any(|name| name == module)
}

pub fn is_gpu_framework(project: &str) -> bool {
    files().flat_map(|file| &file.gpu_frameworks).any(|glob| glob.matches(project))
}

/// Another build of a project, which needs none of these libraries.
pub fn build_without<'a>(
    project: &str,
    libraries: impl Iterator<Item = &'a String> + Clone,
) -> Option<&'static str> {
    let mut builds = files().flat_map(|file| &file.instead).filter(|each| each.of == project);
    Some(&builds.find(|each| libraries.clone().all(|name| each.without.contains(name)))?.project)
}

/// The other builds of a project, which have the same files.
pub fn other_builds(project: &str) -> impl Iterator<Item = &'static str> {
    let all = files().flat_map(|file| &file.instead);
    let pairs = all.flat_map(|each| [(&each.of, &each.project), (&each.project, &each.of)]);
    pairs.filter(move |(own, _)| *own == project).map(|(_, other)| other.as_str())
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
    fn a_newer_release_gets_the_newest_entry_and_an_older_one_no_companion() {
        let described = |version: &str| {
            let metadata = Metadata {
                name: Some("TorchAudio".into()),
                version: Some(version.into()),
                ..Metadata::default()
            };
            describe(&metadata).map(|each| {
                (each.entry.companion.as_ref().unwrap().same == Same::Major, each.is_outside_data)
            })
        };
        assert_eq!(described("2.11.0+cu130"), Some((false, false)));
        assert_eq!(described("2.11.1"), Some((true, false)));
        assert_eq!(described("2.12.0.dev1"), Some((true, true)));
        assert_eq!(described("0.13.1"), None);
    }
}
