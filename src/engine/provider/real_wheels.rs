//! Holds the suppliers of `data/packages/` to the real wheels, as `scripts/list_packages.py` has listed them.

use std::collections::BTreeSet;

use super::dependency::Dependency;
use super::packages::{holding, named, split_toolkit, toolkits};
use crate::read::requirements::Requirement;
use crate::support::{LibraryName, listing};

/// The project, the version, and the paths of the libraries.
fn releases() -> Vec<(&'static str, &'static str, &'static str)> {
    listing::lines(include_str!("../../../tests/package-contents.txt"))
}

fn dependency(text: &str) -> Dependency {
    Dependency::new(Requirement::parse(text).unwrap())
}

fn folder_and_library(path: &str) -> (&str, LibraryName<'_>) {
    let (folder, name) = path.rsplit_once('/').unwrap();
    (folder, LibraryName::parse(name))
}

#[test]
fn the_placeholders_are_the_names_without_a_wheel() {
    for (project, version, _) in releases() {
        assert_eq!(dependency(project).replacement.is_some(), version == "placeholder", "{project}");
    }
}

#[test]
fn each_release_has_the_libraries_and_the_folder_that_the_table_says() {
    let mut folders_held = 0;
    for (project, version, paths) in
        releases().into_iter().filter(|(_, version, _)| *version != "placeholder")
    {
        let pinned = dependency(&format!("{project}=={version}"));
        let package = named(&split_toolkit(project).0).unwrap();
        let real = Vec::from_iter(paths.split_whitespace().map(folder_and_library));
        let described = real.iter().filter(|(_, library)| package.has_stem(library.stem) && !library.hashed);
        for (folder, library) in described {
            assert!(pinned.supplies(library), "{project} {version} has {}", library.stem);
            let folders = pinned.folders_of(library);
            assert!(folders.is_empty() || folders == [*folder], "{project} {version}: {folders:?}");
            folders_held += folders.len();
        }
        let stems =
            BTreeSet::from_iter(real.iter().filter(|(_, each)| !each.hashed).map(|(_, each)| each.stem));
        for claim in &package.libraries {
            let releases = package.only_in.get(claim.as_str());
            let is_claimed = releases.is_none_or(|releases| releases.0.contains(&version.parse().unwrap()));
            let is_there = stems.iter().any(|stem| claim.matches(stem));
            assert_eq!(is_claimed, is_there, "{project} {version}: {}", claim.as_str());
        }
    }
    assert!(folders_held > 300, "only {folders_held} folders were compared");
}

#[test]
fn only_projects_with_a_wheel_are_advised() {
    let all = releases();
    let real = BTreeSet::from_iter(all.iter().filter(|each| each.1 != "placeholder").map(|each| each.0));
    let paths = all.iter().flat_map(|(.., paths)| paths.split_whitespace());
    for stem in BTreeSet::from_iter(paths.map(|path| folder_and_library(path).1.stem)) {
        for (requirement, _) in toolkits().iter().filter_map(|&toolkit| holding(stem, toolkit)) {
            assert!(real.contains(dependency(&requirement).name()), "{requirement}");
        }
    }
}
