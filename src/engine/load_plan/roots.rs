//! The modules that a distribution's users import.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::finder::{InstalledFile, Interpreter, members, module_name};
use super::steps::ModuleId;

use crate::read::model::module::split_name;
use crate::read::model::{DistributionId, Set};
use crate::support::{folder_of, may_be_library};

/// Wheels install these at the top by accident.
const STRAY: [&str; 12] = [
    "test",
    "tests",
    "testing",
    "example",
    "examples",
    "benchmark",
    "benchmarks",
    "docs",
    "scripts",
    "tools",
    "setup",
    "conftest",
];

pub struct Root {
    /// The module's, or the path of a script.
    pub name: String,
    pub kind: RootKind,
    pub module: ModuleId,
    pub distribution: DistributionId,
    /// The installed path of its package's folder, or of its file without the suffix.
    pub place: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RootKind {
    /// It answers for its package's files, also for those that load later.
    Package,
    /// A submodule, or a module that the user names.
    Module,
    Script,
}

pub fn is_public(name: &str) -> bool {
    let is_word = |part: &str| {
        part.starts_with(char::is_alphabetic) && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    name.split('.').all(|part| is_word(part) && !STRAY.contains(&part))
}

/// Whether a project is named after a module, as `PyYAML` is after `yaml`.
pub fn is_named_after(project: &str, module: &str) -> bool {
    let words = |name: &str| {
        Vec::from_iter(
            name.to_lowercase().split(['-', '_', '.']).map(|word| word.trim_start_matches("py").to_string()),
        )
    };
    let (project, module) = (words(project), words(module));
    project.windows(module.len()).any(|part| part == module) || module.ends_with(&project)
}

/// Each name with its place. Of the outermost packages and the top-level modules, these are the ones that
/// hold native code or are named as the project is; failing that, all.
pub fn names(set: &Set, id: DistributionId, interpreter: &Interpreter) -> Vec<(String, String)> {
    let members = members(set, id);
    let native = BTreeSet::from_iter(
        members.iter().map(|member| member.installed).filter(|path| may_be_library(path)),
    );
    let under = |place: &str| {
        let start = format!("{place}/");
        Vec::from_iter(
            native
                .range::<str, _>((Bound::Included(&*start), Bound::Unbounded))
                .copied()
                .take_while(|path| path.starts_with(&start)),
        )
    };
    let has_extension = |place: &str| under(place).iter().any(|path| split_name(path).is_some());
    let mut places = BTreeMap::<&str, (InstalledFile, bool)>::new();
    for &member in &members {
        let Some((place, _)) = module_name(member.installed) else { continue };
        let is_library = may_be_library(member.installed) && split_name(member.installed).is_none();
        match place.strip_suffix("/__init__") {
            Some(package) => drop(places.insert(package, (member, true))),
            None if !is_library
                && interpreter.search_path.iter().any(|folder| folder == folder_of(place)) =>
            {
                _ = places.entry(place).or_insert((member, false))
            }
            None => {}
        }
    }
    let is_outermost =
        |place: &str| place.match_indices('/').all(|(slash, _)| !places.contains_key(&place[..slash]));
    let name = |place: &str| {
        let names =
            interpreter.search_path.iter().filter_map(|folder| place.strip_prefix(folder)?.strip_prefix('/'));
        names
            .min_by_key(|name| name.len())
            .filter(|name| !name.contains('.'))
            .map(|name| name.replace('/', "."))
    };
    let mut all = Vec::from_iter(
        places
            .iter()
            .filter(|(place, _)| is_outermost(place))
            .filter_map(|(place, kind)| Some((name(place)?, *place, *kind))),
    );
    // NVIDIA's wheels have an empty `__init__.py` beside their libraries, and nothing to import.
    all.retain(|(name, place, (member, _))| {
        is_public(name) && (member.source().is_none_or(|entry| entry.size > 0) || has_extension(place))
    });
    let project = set[id].package.metadata.project();
    let is_own_name =
        |name: &str| project.as_ref().is_some_and(|project| project.replace('-', "_") == name.to_lowercase());
    // Beside the package of its own name, a like-named one is an adapter for some other, optional package.
    let has_own_name = all.iter().any(|(name, ..)| is_own_name(name));
    let is_main = |(name, place, (_, is_package)): &(String, &str, (InstalledFile, bool))| match &project {
        Some(project) => {
            !under(place).is_empty()
                || is_own_name(name)
                || (*is_package && !has_own_name && is_named_after(project, name))
        }
        None => has_extension(place),
    };
    let main = Vec::from_iter(all.iter().filter(|each| is_main(each)));
    let chosen = if main.is_empty() && project.is_some() { all.iter().collect() } else { main };
    chosen.into_iter().map(|(name, place, _)| (name.clone(), place.to_string())).collect()
}
