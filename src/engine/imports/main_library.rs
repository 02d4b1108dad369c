//! A package's main library: the one that it is nothing without.

use std::rc::Rc;

use foldhash::HashSet;

use super::dlopen::Occasion;
use super::load_error::{Failure, LoadError};
use super::process::{BrokenMainLibrary, Process, ProcessContext};
use crate::engine::load_plan::is_named_after;
use crate::engine::neighbours::InstalledDist;
use crate::read::model::DistributionId;
use crate::support::stem_of;

/// The largest file that Python may load from an installed package, where that file cannot load.
pub fn main_library(context: &ProcessContext, id: DistributionId) -> Option<BrokenMainLibrary> {
    let find = || {
        let (set, none) = (context.graph.set(), HashSet::default());
        let installed = InstalledDist { all: context.environment, id };
        let files = Vec::from_iter(context.loadable_files(id).filter(|&file| !installed.is_unused(file)));
        let failure_of = |file| Process::new(context, &none).dlopen(file, false, Occasion::OnDemand).err();
        let largest = files.iter().copied().max_by_key(|&file| set[file].size)?;
        let failure = failure_of(largest).filter(|_| installed.working_build(largest).is_none())?;
        // A package that has builds for several releases of another also copes with a release that has none.
        let is_one_build = set.other_builds(largest).next().is_some();
        let is_sure = !is_one_build && files.iter().all(|&file| failure_of(file).is_some());
        Some(BrokenMainLibrary { failure: Rc::new(failure), is_sure })
    };
    context.main_libraries[id].get_or_init(|| if context.is_installed() { find() } else { None }).clone()
}

/// Whether the failure leaves its package without any native code, or without the system library that the
/// package is named after.
pub fn is_main_failure(process: &Process, failure: &Failure) -> bool {
    let set = process.context.graph.set();
    match (failure.file, &failure.errors[..]) {
        (Some(file), _) => main_library(process.context, set.owner(file)).is_some_and(|main| main.is_sure),
        (None, [LoadError::Opened { by, name }]) => {
            let project = set[*by].package.metadata.project();
            project.is_some_and(|project| is_named_after(&project, stem_of(name).trim_start_matches("lib")))
        }
        _ => false,
    }
}

/// The main library, where the failure stands for a load whose path the source does not show.
pub fn guessed(context: &ProcessContext, failure: &Rc<Failure>) -> Option<BrokenMainLibrary> {
    let main = main_library(context, context.graph.set().owner(failure.file?))?;
    Rc::ptr_eq(&main.failure, failure).then_some(main)
}
