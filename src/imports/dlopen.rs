//! Loads one file into a process. A library is reached if a search finds it, or an earlier step loaded it.

use foldhash::{HashMap, HashSet};

use super::fault::{Failure, Fault};
use super::process::Process;
use crate::loader::{Found, Via, static_tls, system};
use crate::model::{FileId, split_version, version_numbers};
use crate::neighbours::InstalledDist;
use crate::provider::is_framework_library;
use crate::resolve::{Cause, Need, Resolution, Unresolved};
use crate::scan::cuda::libraries;
use crate::support::{LibraryName, file_name, stem_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Certain,
    /// In a branch that may not run.
    Possible,
    /// After the import, by code that may first load any library of the set.
    OnDemand,
}

/// One call of `dlopen`.
struct Load<'p, 'a> {
    process: &'p Process<'a>,
    root: FileId,
    occasion: Occasion,
    /// The files that it adds, in order.
    scope: Vec<FileId>,
    names: HashMap<&'a str, Option<FileId>>,
    /// Files that the graph has for a name, and that the process does not get.
    displaced: HashSet<FileId>,
    faults: Vec<Fault>,
    doubts: Vec<Fault>,
}

impl Process<'_> {
    pub fn dlopen(&mut self, root: FileId, is_global: bool, occasion: Occasion) -> Result<(), Failure> {
        let graph = self.setting.graph;
        if !self.loaded.contains(&root) {
            let (names, displaced, faults, doubts) = Default::default();
            let mut load =
                Load { process: self, root, occasion, scope: vec![root], names, displaced, faults, doubts };
            load.map_files();
            if load.faults.is_empty() {
                load.relocate();
            }
            if load.faults.is_empty() && occasion != Occasion::OnDemand {
                load.check_versions();
            }
            let Load { scope, names, faults, doubts, .. } = load;
            if !faults.is_empty() {
                return Err(Failure { file: Some(root), faults });
            }
            if !doubts.is_empty() {
                self.doubts.push(Failure { file: Some(root), faults: doubts }.into());
            }
            let sonames =
                scope.iter().filter_map(|&file| Some((graph.set()[file].elf.soname.as_deref()?, Some(file))));
            for (name, file) in names.into_iter().chain(sonames) {
                self.names.entry(name.into()).or_insert(file.filter(|_| occasion == Occasion::Certain));
            }
            self.loaded.extend(scope);
        }
        if is_global {
            self.global.extend(graph.closure(root));
        }
        Ok(())
    }
}

impl<'a> Load<'_, 'a> {
    fn fail(&mut self, fault: Fault) {
        self.faults.extend((!self.process.repaired.contains(&fault)).then_some(fault));
    }

    fn map_files(&mut self) {
        let (graph, set) = (self.process.setting.graph, self.process.setting.graph.set());
        // A file that is no root has only its worst results.
        let under_root: HashMap<_, _> =
            graph.loader.scope(self.root).iter().map(|member| (member.file, &member.found)).collect();
        let (mut next, mut seen) = (0, HashSet::from_iter([self.root]));
        while let Some(&file) = self.scope.get(next) {
            next += 1;
            self.check_headers(file);
            self.names.extend(set[file].elf.soname.as_deref().map(|soname| (soname, Some(file))));
            for (index, need) in graph.needs[file].iter().enumerate() {
                let found = match (under_root.get(&file).map(|found| found[index]), &need.resolution) {
                    (Some(Found::Library(library, via)), _) | (None, &Resolution::Bundled(library, via)) => {
                        Some((library, via))
                    }
                    _ => None,
                };
                let library = self.reach(file, need, found);
                let is_new = |library: &FileId| {
                    !self.process.loaded.contains(library)
                        && !graph.loader.global.contains(library)
                        && seen.insert(*library)
                };
                self.scope.extend(library.filter(is_new));
            }
        }
    }

    fn check_headers(&mut self, file: FileId) {
        let graph = self.process.setting.graph;
        let elf = &graph.set()[file].elf;
        let machine = graph.loader.global.iter().next().map(|&program| &graph.set()[program].elf.machine);
        let kind = elf.kind.instead_of_library().map(|what| format!("it is {what}"));
        let foreign = machine
            .filter(|machine| **machine != elf.machine)
            .map(|machine| format!("it is built for {}, and the interpreter for {machine}", elf.machine));
        let defect = || Some(elf.defects.iter().find(|defect| graph.refuses(file, defect))?.detail.clone());
        if let Some(detail) = kind.or(foreign).or_else(defect) {
            self.fail(Fault::Refused { file, detail });
        }
        if self.process.setting.refuses_executable_stack && elf.needs_executable_stack() {
            self.fail(Fault::ExecutableStack { file });
        }
    }

    /// The file that a need adds to the scope, if any.
    fn reach(&mut self, file: FileId, need: &'a Need, found: Option<(FileId, Via)>) -> Option<FileId> {
        let process = self.process;
        if let Some(&earlier) = process.names.get(&*need.name).or(self.names.get(&*need.name)) {
            if let Some((expected, _)) =
                found.filter(|(expected, _)| Some(*expected) != earlier && !process.loaded.contains(expected))
            {
                self.displaced.insert(expected);
                let clashes = process.setting.environment.iter().flat_map(|all| all.clashes());
                for clash in clashes.filter(|clash| {
                    clash.user == file
                        && Some(clash.intruder) == earlier
                        && self.occasion != Occasion::OnDemand
                }) {
                    self.faults.push(Fault::Symbols {
                        file,
                        names: clash.names.clone(),
                        lacking: earlier,
                        version: None,
                    });
                }
                self.faults.retain(|fault| !process.repaired.contains(fault));
            }
            return None;
        }
        let library = match found {
            Some((copy, Via::Preload | Via::PreloadOverSearch)) if !process.preloaded.contains(&copy) => {
                self.displaced.insert(copy);
                if matches!(found, Some((_, Via::Preload))) {
                    self.needs_earlier_load(file, &need.name, Some(copy));
                }
                Some(copy).filter(|_| self.occasion == Occasion::OnDemand)
            }
            Some((library, _)) => Some(library),
            None => {
                self.unmet(file, need);
                // The repair may move this file's package and not the library, which others then still lack.
                let is_repaired =
                    process.repaired.contains(&Fault::Library { file, name: need.name.clone() });
                if is_repaired && self.is_outdated(file, need) {
                    return None;
                }
                None
            }
        };
        self.names.insert(&need.name, library);
        library
    }

    /// No search leads to the library, which `copy` is, or else which a declared dependency has.
    fn needs_earlier_load(&mut self, file: FileId, name: &str, copy: Option<FileId>) {
        let (process, set) = (self.process, self.process.setting.graph.set());
        let holder = copy.map(|copy| set.owner(copy));
        if self.occasion == Occasion::OnDemand
            || [file, self.root].into_iter().any(|needer| process.may_have_loaded(set.owner(needer), holder))
        {
            return;
        }
        let fault = Fault::Order { file, name: name.into(), copy };
        let is_private =
            if copy.is_some() { !libraries::is_nvidias(name) } else { is_framework_library(stem_of(name)) };
        if process.setting.is_installed() || is_private { self.fail(fault) } else { self.doubts.push(fault) }
    }

    /// Whether another version of the library is installed.
    fn is_outdated(&self, file: FileId, need: &Need) -> bool {
        let Some(all) = self.process.setting.environment else { return false };
        InstalledDist { all, id: all.set().owner(file) }.outdated(file, need).is_some()
    }

    fn unmet(&mut self, file: FileId, need: &Need) {
        let (setting, name) = (self.process.setting, &need.name);
        let (graph, set) = (setting.graph, setting.graph.set());
        let is_known_to_be_there = match &need.resolution {
            Resolution::Bundled(..) | Resolution::System | Resolution::External => true,
            Resolution::Driver => setting.has_driver || self.occasion == Occasion::OnDemand,
            Resolution::Dependency(supplier) => supplier == "python",
            _ => false,
        };
        if is_known_to_be_there {
            return;
        }
        if let Some(broken) = setting.damaged.get(file_name(name)) {
            return self.fail(Fault::Broken(broken.clone()));
        }
        let fault = Fault::Library { file, name: name.clone() };
        let may_be_loaded = [file, self.root]
            .into_iter()
            .any(|needer| self.process.unknown_loaders.contains(&set.owner(needer)));
        match &need.resolution {
            Resolution::Unreadable => {}
            Resolution::NotALibrary { path, what } => self.fail(Fault::Refused {
                file,
                detail: format!("its need {name} leads to {path}, which is {what}"),
            }),
            Resolution::Dependency(_) if !setting.is_installed() => {
                let has_supplier = graph.supplier(file, name).is_some();
                if has_supplier
                    && ![file, self.root].into_iter().any(|each| graph.searches_supplier(each, name))
                {
                    self.needs_earlier_load(file, name, None);
                }
            }
            _ if self.occasion == Occasion::OnDemand => self.fail(fault),
            _ if !may_be_loaded
                && (setting.is_installed()
                    || LibraryName::parse(name).hashed
                    || self.is_outdated(file, need)) =>
            {
                self.fail(fault)
            }
            _ => self.doubts.push(fault),
        }
    }

    fn relocate(&mut self) {
        let (graph, set) = (self.process.setting.graph, self.process.setting.graph.set());
        for file in self.scope.clone() {
            let undefined =
                Vec::from_iter(graph.unresolved(file).iter().filter(|each| self.is_undefined(file, each)));
            let Some(first) = undefined.iter().min_by_key(|each| each.cause) else { continue };
            let alike = undefined.iter().filter(|each| each.lacking == first.lacking);
            let version = alike
                .clone()
                .filter_map(|each| each.version.clone())
                .max_by_key(|version| split_version(version).1.and_then(version_numbers));
            self.fail(Fault::Symbols {
                file,
                names: alike.map(|each| each.name.clone()).collect(),
                lacking: first.lacking,
                version,
            });
        }
        let blocks = static_tls::holders(set, &self.scope).into_iter().map(|file| &set[file]);
        let sizes = blocks
            .filter(|file| !system::is_always_loaded(file_name(&file.path)))
            .map(|file| file.elf.tls_size);
        let bytes = sizes.fold(0, u64::saturating_add);
        // A library that no import loads may be meant for a program, or for LD_PRELOAD.
        let is_opened = self.occasion != Occasion::OnDemand || set[self.root].elf.is_python_extension;
        if bytes > static_tls::room(graph.loader.libc) && is_opened {
            self.fail(Fault::StaticTls { file: self.root, bytes });
        }
    }

    /// The checks that a file, or its package, makes once the file has loaded.
    fn check_versions(&mut self) {
        let (Some(all), file) = (self.process.setting.environment, self.root) else { return };
        let installed = InstalledDist { all, id: all.set().owner(file) };
        if installed.cuda_mismatch().is_some_and(|mismatch| mismatch.refuses && !mismatch.is_newer) {
            self.fail(Fault::OtherCuda { file });
        }
        let may_refuse = all.set()[file].elf.is_python_extension && installed.may_have_abi_mismatch();
        let built_for = may_refuse.then(|| all.set()[file].built_for()).flatten();
        if built_for.is_some_and(|each| each.checks_at_import && installed.too_new_for(each.abi).is_some()) {
            self.fail(Fault::OldAbi { file });
        }
    }

    fn is_undefined(&self, file: FileId, import: &Unresolved) -> bool {
        let (process, graph) = (self.process, self.process.setting.graph);
        let (set, owner) = (graph.set(), graph.set().owner(file));
        if import.lacking.is_some_and(|library| self.displaced.contains(&library))
            && self.occasion != Occasion::OnDemand
        {
            return false;
        }
        let is_visible = |definer: &FileId| {
            process.global.contains(definer)
                || graph.closure(self.root).contains(definer)
                || (import.cause != Cause::Lacking
                    && (self.occasion == Occasion::OnDemand
                        || process.may_have_loaded(owner, Some(set.owner(*definer)))))
        };
        let has_unknown_global = || {
            [file, self.root].into_iter().any(|needer| process.unknown_loaders.contains(&set.owner(needer)))
        };
        match import.cause {
            Cause::Stale => true,
            _ if import.definers.iter().any(is_visible) => false,
            Cause::Lacking => true,
            Cause::Unlinked => {
                process.global.is_empty() && process.unknown_loaders.is_empty() && !process.has_outside_import
            }
            _ => !has_unknown_global(),
        }
    }
}
