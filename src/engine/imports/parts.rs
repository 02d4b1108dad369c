//! What an import that works goes without: the files that it could not load, and those that would load later.

use std::rc::Rc;

use foldhash::HashSet;

use super::checker::ImportChecker;
use super::dlopen::Occasion;
use super::explain::Explainer;
use super::fault::{Fault, FaultKind};
use super::load_error::{Failure, LoadError};
use super::process::{Process, lost_library};
use super::run::Run;
use super::run_time::lost_features;
use super::scope::is_public_module;
use super::system_copy::system_copies;
use crate::engine::load_plan::Root;
use crate::engine::neighbours::InstalledDist;
use crate::engine::provider::is_framework_library;
use crate::read::model::{DistributionId, FileId};
use crate::read::scan::cuda::libraries::is_nvidias;
use crate::support::stem_of;

impl ImportChecker<'_> {
    /// `peers` are all imports of the distribution.
    pub(super) fn shortcomings(&mut self, root: &Root, peers: &[&Root], run: &mut Run) -> Vec<Fault> {
        let id = root.distribution;
        let main = match self.main_module(id) {
            Some(name) => peers.iter().find(|each| each.name == name),
            None => peers.first(),
        };
        let mut faults = Vec::new();
        if main.is_some_and(|main| main.module == root.module) {
            if self.selection.is_all() {
                faults = lost_features(self.all, self.context.interpreter, &run.process, id);
                self.explained.extend(faults.iter().flat_map(|each| &each.parts).cloned());
                faults.extend(system_copies(&run.process, id));
            }
            faults.extend(self.mismatches(id));
        }
        let is_under = |installed: &str, root: &Root| {
            installed.strip_prefix(&root.place).is_some_and(|rest| rest.starts_with(['/', '.']))
        };
        let is_ours = |installed: &str| {
            peers.iter().find(|each| is_under(installed, each)).unwrap_or(&peers[0]).module == root.module
        };
        let mut tried = Vec::from_iter(run.survived.drain(..).map(Rc::unwrap_or_clone));
        tried.retain(|failure| failure.file.is_none_or(|file| !run.process.loaded.contains(&file)));
        tried.extend(run.process.doubts.drain(..).map(Rc::unwrap_or_clone));
        let mut later = self.load_on_demand(&mut run.process, id, &is_ours);
        for failures in [&mut tried, &mut later] {
            failures.retain(|failure| failure.file.is_none_or(|file| !run.replaced.contains(&file)));
        }
        let is_wanted = |file| is_public_module(self.all.set(), file, root);
        faults.extend(self.failing_parts(id, (tried, later), &run.process, &is_wanted));
        faults
    }

    /// The faults of a distribution's files, where no import that works has tried them.
    pub fn without_import(&mut self, id: DistributionId) -> Vec<Fault> {
        let none = HashSet::default();
        let mut process = Process::new(self.context, &none);
        let later = self.load_on_demand(&mut process, id, &|_| true);
        [self.mismatches(id), self.failing_parts(id, (Vec::new(), later), &process, &|_| false)].concat()
    }

    /// The versions of other packages that a distribution does not work with, though it imports.
    fn mismatches(&self, id: DistributionId) -> Vec<Fault> {
        let installed = InstalledDist { all: self.all, id };
        let cuda =
            installed.cuda_mismatch().and(installed.files().next()).map(|file| LoadError::OtherCuda { file });
        let abi = installed.abi_mismatch().map(|(old, _)| LoadError::OldAbi { file: old.files[0] });
        self.explain(cuda.iter().chain(&abi))
    }

    pub(super) fn explain<'e>(&self, errors: impl Iterator<Item = &'e LoadError>) -> Vec<Fault> {
        let explainer = Explainer { all: self.all, interpreter: self.context.interpreter, may_vary: false };
        errors
            .filter(|error| self.selection.has(self.all, error))
            .map(|error| explainer.fault(error))
            .collect()
    }

    /// `is_ours` picks the files by their installed paths.
    fn load_on_demand(
        &self,
        process: &mut Process,
        id: DistributionId,
        is_ours: &dyn Fn(&str) -> bool,
    ) -> Vec<Failure> {
        let (set, mut failures) = (self.all.set(), Vec::new());
        // The programs of a checked input are held to its neighbours too.
        let files = match self.selection.is_all() {
            true => Vec::from_iter(self.context.loadable_files(id)),
            false => Vec::from_iter(self.context.own_roots(id)),
        };
        for file in files.into_iter().filter(|&file| is_ours(&set[file].installed)) {
            failures.extend(process.dlopen(file, false, Occasion::OnDemand).err());
        }
        failures.extend(process.doubts.drain(..).map(Rc::unwrap_or_clone));
        let lost = set[id].lost_libraries().filter(|lost| is_ours(&lost.installed));
        failures.extend(lost.map(|lost| Failure::of(LoadError::Broken(lost_library(id, lost)))));
        failures
    }

    /// Whether no ordinary run loads the file, or a lost feature tells of it already.
    pub(super) fn is_spare(&self, file: FileId) -> bool {
        let (all, set) = (self.all, self.all.set());
        self.explained.contains(&set[file].path) || InstalledDist { all, id: set.owner(file) }.is_unused(file)
    }

    /// Of the distribution's own files. The import has `tried` some, and the others would load `later`.
    fn failing_parts(
        &self,
        id: DistributionId,
        (tried, later): (Vec<Failure>, Vec<Failure>),
        process: &Process,
        is_wanted: &dyn Fn(FileId) -> bool,
    ) -> Vec<Fault> {
        let (set, has_working_code) = (self.all.set(), process.has_native_code_of(id));
        let (mut faults, mut seen) = (Vec::new(), HashSet::default());
        for (index, failure) in tried.iter().chain(&later).enumerate() {
            let Some((_, path)) = failure.part(set).filter(|(owner, _)| *owner == id) else { continue };
            if failure.file.is_some_and(|file| self.is_spare(file)) {
                continue;
            }
            let errors = failure.errors.iter().filter(|error| {
                !error.file().is_some_and(|file| self.is_spare(file)) && !error.is_about_driver()
            });
            let unasked = failure.file.filter(|&file| index >= tried.len() && !is_wanted(file));
            for fault in self.explain(errors.filter(|error| seen.insert((path, *error)))) {
                let is_optional =
                    unasked.is_some_and(|file| self.is_optional(file, &fault, has_working_code));
                faults.push(Fault { parts: [path.into()].into(), is_optional, ..fault });
            }
        }
        faults
    }

    /// Whether sound installations have this fault too, in a file that no import loads: a plug-in for a
    /// library or a package that is not declared, or a build for another machine or another release.
    fn is_optional(&self, file: FileId, fault: &Fault, has_working_code: bool) -> bool {
        let (all, set) = (self.all, self.all.set());
        if !self.selection.is_all() {
            return false;
        }
        match (fault.kind, fault.holder) {
            (FaultKind::Symbols | FaultKind::StringAbi, Some(holder)) => {
                let is_linked = all.graph.closure(file).iter().any(|&library| set.owner(library) == holder);
                set.other_builds(file).next().is_some() || !(is_linked || all.depends_on(fault.owner, holder))
            }
            // An undeclared package's version of a library is a coincidence, but a GPU stack has to agree.
            (FaultKind::OtherVersion, Some(holder)) => {
                let is_of_gpu_stack = |name: &String| is_nvidias(name) || is_framework_library(stem_of(name));
                has_working_code
                    && !all.depends_on(fault.owner, holder)
                    && !fault.names.iter().any(is_of_gpu_stack)
            }
            (FaultKind::Library | FaultKind::Symbols | FaultKind::Unlinked | FaultKind::OtherMachine, _) => {
                has_working_code
            }
            _ => false,
        }
    }
}
