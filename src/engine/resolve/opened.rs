//! The libraries that a distribution opens at run time, by its data, its files' notes and their strings.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::provider::split_toolkit;
use crate::read::elf::Priority;
use crate::read::model::{DistributionId, FileId, Set};
use crate::read::package_data::{self, Description, Feature, Front};
use crate::read::scan::File;
use crate::read::scan::cuda::libraries;
use crate::support::{LibraryName, file_name, grouped, stem_of};

/// One library that is opened by name.
#[derive(Clone)]
pub struct Opened {
    /// Any one of these will do. A name without a version stands for every version.
    pub names: Vec<String>,
    /// The file that calls `dlopen`. `None` where Python code does.
    pub caller: Option<FileId>,
}

/// What a feature of a package's data opens.
pub struct FeatureOpens {
    /// The files of `needs-of`, of which any one will do.
    pub files: Vec<FileId>,
    pub libraries: Vec<Opened>,
}

/// The CUDA major that a distribution was built for, by its data or its name.
pub fn declared_toolkit(set: &Set, id: DistributionId) -> Option<u32> {
    match set[id].cuda_releases() {
        Some(releases) => releases.last().map(|(major, _)| *major),
        None => split_toolkit(&set[id].package.metadata.project()?).1,
    }
}

/// Nothing in a build without CUDA, where the data says how to tell one.
pub fn features<'a>(
    set: &Set,
    id: DistributionId,
    entry: &'a Description,
) -> Vec<(&'a Feature, FeatureOpens)> {
    let toolkit = declared_toolkit(set, id);
    let caller =
        entry.caller.as_ref().and_then(|glob| set.files_of(id).find(|&file| glob.matches(&set[file].path)));
    let whole_name = |name: &String| {
        if let Some((start, project)) = name.strip_suffix('}').and_then(|rest| rest.split_once('{')) {
            let (major, _) = package_data::required_release(&set[id].package.metadata, project)?;
            return Some(format!("{start}{major}"));
        }
        match (name.contains(".so"), toolkit) {
            (true, _) => Some(name.clone()),
            (false, Some(_)) => libraries::versioned_name(name, toolkit),
            (false, None) => versioned_string(&set[caller?], name),
        }
    };
    let opens = |feature: &'a Feature| {
        let files = set
            .files_of(id)
            .filter(|&file| feature.needs_of.as_ref().is_some_and(|glob| glob.matches(&set[file].path)));
        let libraries =
            feature.libraries.iter().filter_map(whole_name).map(|name| Opened { names: vec![name], caller });
        (feature, FeatureOpens { files: files.collect(), libraries: libraries.collect() })
    };
    entry.features().filter(|_| entry.cuda.is_none() || toolkit.is_some()).map(opens).collect()
}

fn versioned_string(file: &File, stem: &str) -> Option<String> {
    let is_versioned = |name: LibraryName| name.stem == stem && !name.version.is_empty();
    let mut names = file.library_names().opened().into_iter();
    names.find(|name| is_versioned(LibraryName::parse(name))).map(String::from)
}

/// What a file's notes declare, each with its feature and priority.
pub fn noted(set: &Set, file: FileId) -> impl Iterator<Item = (Opened, Option<&str>, Priority)> {
    let notes = set[file].elf.dlopen_notes.iter().filter(|note| !note.soname.is_empty());
    notes.map(move |note| {
        (Opened { names: note.soname.clone(), caller: Some(file) }, note.feature.as_deref(), note.priority)
    })
}

/// What a file names in its strings and not in a note. Versions of one library are alternatives.
pub fn named(set: &Set, file: FileId) -> Vec<Opened> {
    let noted = set[file].elf.dlopen_notes.iter().flat_map(|note| &note.soname);
    let known = noted.chain(&set[file].elf.needed).chain(&set[file].elf.soname);
    let known = BTreeSet::from_iter(known.map(|name| stem_of(name)));
    let names = set[file].library_names().opened().into_iter().filter(|name| name.starts_with("lib"));
    let mut by_stem = grouped(names.map(|name| (stem_of(name), name.to_string())));
    by_stem.retain(|stem, _| !known.contains(stem));
    by_stem.into_values().map(|names| Opened { names, caller: Some(file) }).collect()
}

/// A front library, with the names under which it opens its parts.
pub fn parts(set: &Set, file: FileId) -> Option<(&Front, Vec<String>)> {
    let name = LibraryName::parse(set[file].own_name());
    let front = package_data::front(&name)?;
    let whole_name = |part: &String| match front.major {
        Some(major) => Some(format!("{part}.so.{major}")),
        None => versioned_string(&set[file], part),
    };
    Some((front, front.parts.iter().filter_map(whole_name).collect()))
}

/// Whether a file's distribution has one of these parts, under any version.
pub fn ships_any(set: &Set, file: FileId, parts: &[String]) -> bool {
    let stems = Vec::from_iter(parts.iter().map(|part| stem_of(part)));
    set[set.owner(file)].files.iter().any(|other| stems.contains(&stem_of(&other.path)))
}

/// Each name that a distribution may open, with the features that need it, where those are known.
pub fn all_names(set: &Set, id: DistributionId) -> BTreeMap<String, BTreeSet<String>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    let mut add = |names: Vec<String>, feature: Option<&str>| {
        names.into_iter().for_each(|name| all.entry(name).or_default().extend(feature.map(String::from)));
    };
    for (feature, opens) in set[id].described().into_iter().flat_map(|each| features(set, id, each.entry)) {
        add(opens.libraries.into_iter().flat_map(|each| each.names).collect(), Some(&feature.name));
        add(opens.files.iter().map(|&file| file_name(&set[file].path).into()).collect(), Some(&feature.name));
    }
    for file in set.files_of(id) {
        noted(set, file).for_each(|(opened, feature, _)| add(opened.names, feature));
        named(set, file).into_iter().for_each(|opened| add(opened.names, None));
        parts(set, file).into_iter().for_each(|(front, parts)| add(parts, Some(&front.feature)));
    }
    let versioned = all.keys().map(|name| LibraryName::parse(name)).filter(|name| !name.version.is_empty());
    let versioned = BTreeSet::from_iter(versioned.map(|name| format!("{}.so", name.stem)));
    all.retain(|name, _| !versioned.contains(name));
    all
}
