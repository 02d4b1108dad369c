//! Which distributions `doctor` judges, and by which modules.

use foldhash::HashSet;
use rayon::prelude::*;

use super::dlopen::Occasion;
use super::process::{Process, ProcessContext};
use crate::engine::load_plan::{Root, is_public};
use crate::engine::neighbours::ResolvedEnv;
use crate::read::input::PackageKind;
use crate::read::model::module::split_name;
use crate::read::model::{Distribution, DistributionId, FileId, Set};
use crate::read::package_data::is_gpu_framework;
use crate::read::python::may_open_library;
use crate::support::{file_name, folder_of, may_be_library};

pub fn has_native_code(distribution: &Distribution) -> bool {
    let lost = distribution.package.mismatches.iter().map(|each| &each.path);
    let mut unusable = lost.chain(&distribution.unreadable).chain(distribution.non_elf.keys());
    !distribution.files.is_empty() || unusable.any(|path| may_be_library(path))
}

/// Those of the distributions that require a GPU framework, or that open a library.
pub fn close_to_native_code(set: &Set, pure: &[DistributionId]) -> Vec<DistributionId> {
    /// The wrapper of a library is small, and reading every package's Python would take too long.
    const MOST_FILES: usize = 128;
    let opens_library = |distribution: &Distribution| {
        let entries = &distribution.package.entries;
        entries.len() <= MOST_FILES
            && entries
                .iter()
                .any(|entry| entry.open().and_then(|source| may_open_library(&*source)).unwrap_or(false))
    };
    let all = Vec::from_iter(pure.iter().map(|&id| (id, &set[id])));
    let chosen = all.into_par_iter().filter(|(_, each)| {
        each.package.kind != PackageKind::Folder
            && (each.requirements().iter().any(|requirement| is_gpu_framework(&requirement.name))
                || opens_library(each))
    });
    chosen.map(|(id, _)| id).collect()
}

/// Those of the distributions that are among the `faulty` or have lost a file, or that depend on such a one.
pub fn suspects(
    all: &ResolvedEnv,
    mut faulty: Vec<DistributionId>,
    mut pure: Vec<DistributionId>,
) -> Vec<DistributionId> {
    let set = all.set();
    pure.retain(|&id| set[id].package.kind != PackageKind::Folder);
    faulty.extend(pure.iter().filter(|&&id| !set[id].package.mismatches.is_empty()));
    let mut seen = HashSet::from_iter(faulty.iter().copied());
    while let Some(id) = faulty.pop() {
        let Some(project) = set[id].package.metadata.project() else { continue };
        let dependents = all.requirements_on(&project).iter().map(|(dependent, _)| *dependent);
        faulty.extend(dependents.filter(|dependent| seen.insert(*dependent)));
    }
    pure.retain(|id| seen.contains(id));
    pure
}

/// Whether users import a file by name, as they do `PyQt5.QtCore`.
pub fn is_public_module(set: &Set, file: FileId, root: &Root) -> bool {
    let is_named = |(place, _): (&str, _)| folder_of(place) == root.place && is_public(file_name(place));
    set[file].elf.is_python_extension && split_name(&set[file].installed).is_some_and(is_named)
}

/// For a package whose own import loads no native code, the installed path of the module that stands for it:
/// the public extension module that needs the least, or for a wrapper, the submodule of its own name.
pub fn representative(context: &ProcessContext, root: &Root) -> Option<String> {
    let (set, none) = (context.graph.set(), HashSet::default());
    let mut public = Vec::from_iter(
        context.loadable_files(root.distribution).filter(|&file| is_public_module(set, file, root)),
    );
    public.retain(|&file| {
        split_name(&set[file].installed).is_some_and(|(_, tag)| context.interpreter.imports_tag(tag))
    });
    // A module that links none of the libraries that its siblings do is only a front for those.
    let links_a_package = |file: &FileId| {
        let mut needs = context.graph.needs[*file].iter();
        needs.any(|need| {
            !need.resolution.bundled().is_some_and(|library| context.environment.is_system_file(library))
        })
    };
    if public.iter().any(links_a_package) {
        public.retain(links_a_package);
    }
    public.sort_by_key(|&file| (set[file].elf.needed.len(), std::cmp::Reverse(set[file].size)));
    let loads =
        |file: &&FileId| Process::new(context, &none).dlopen(**file, false, Occasion::OnDemand).is_ok();
    if let Some(&file) = public.iter().find(loads).or(public.first()) {
        return Some(set[file].installed.clone());
    }
    if has_native_code(&set[root.distribution]) {
        return None;
    }
    let namesake = format!("{}/{}.py", root.place, file_name(&root.place));
    set[root.distribution].package.entries.iter().any(|entry| entry.installed == namesake).then_some(namesake)
}
