//! Replays the loader's breadth-first walk from a root.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use index_vec::{IndexVec, define_index_type, index_vec};

use super::layout::FolderId;
use super::libc::Libc;
use super::scope::{Scope, ScopeEntry};
use super::search::{Found, Search, Via};
use crate::read::model::{FileId, PerFile};
use crate::support::file_name;

define_index_type! { struct NameId = u32; }

pub struct Walker<'a> {
    search: Search<'a>,
    /// Names are numbered, since many roots may each walk many libraries.
    needs: PerFile<Vec<(&'a str, NameId)>>,
    sonames: PerFile<Option<NameId>>,
    soname_holders: IndexVec<NameId, Vec<FileId>>,
    /// The folders of the search paths that a file passes on to the libraries that it loads.
    passed_on: HashSet<FolderId>,
    /// The results of files for which they, and those of all that they load, are the same under any root.
    pub cached: PerFile<Option<Rc<[Found]>>>,
    /// For each file that some root loads, the worst result of each need.
    pub worst: PerFile<Option<Rc<[Found]>>>,
}

impl<'a> Walker<'a> {
    pub fn new(search: Search<'a>) -> Self {
        let (set, mut ids) = (search.set, HashMap::new());
        let needs = set.per_file(|_, file| {
            let mut needs = Vec::new();
            for (_, name) in search.libc.needs(&file.elf) {
                let next = NameId::new(ids.len());
                needs.push((name, *ids.entry(name).or_insert(next)));
            }
            needs
        });
        let sonames = set.per_file(|_, file| ids.get(file.elf.soname.as_deref()?).copied());
        let mut soname_holders = index_vec![Vec::new(); ids.len()];
        for (file, soname) in sonames.entries() {
            if let Some(soname) = *soname {
                soname_holders[soname].push(file);
            }
        }
        let passing = search.folders.entries().filter(|(file, _)| search.inherits(*file));
        let passed_on = passing.flat_map(|(_, folders)| folders).copied().collect();
        let unknown = || set.per_file(|_, _| None);
        Self { search, needs, sonames, soname_holders, passed_on, cached: unknown(), worst: unknown() }
    }

    /// `None` for a root whose scope follows from `cached`.
    pub fn load(&mut self, root: FileId) -> Option<Scope> {
        if self.resolve_once(root) { None } else { Some(self.walk(root)) }
    }

    /// The shortcut that keeps time in proportion when many roots share many libraries: where no name
    /// could resolve in two ways, each library is walked once. Says whether that held for this root.
    fn resolve_once(&mut self, root: FileId) -> bool {
        let (mut results, mut pending) = (HashMap::new(), vec![root]);
        while let Some(file) = pending.pop() {
            if self.cached[file].is_some() || results.contains_key(&file) {
                continue;
            }
            let answers = self.needs[file].iter().map(|&(name, id)| self.only_answer(file, name, id));
            let Some(found) = answers.collect::<Option<Rc<[_]>>>() else { return false };
            pending.extend(found.iter().filter_map(|found| found.library()));
            results.insert(file, found);
        }
        for (file, found) in results {
            self.worst[file].get_or_insert_with(|| found.clone());
            self.cached[file] = Some(found);
        }
        true
    }

    fn only_answer(&self, file: FileId, name: &str, id: NameId) -> Option<Found> {
        let (found, holders) = (self.search.find(file, name, &[]), &self.soname_holders[id]);
        let is_certain = match (found, self.search.layout.named(file_name(name))) {
            (Found::Library(_, Via::EarlierLoad), _) => true,
            // Under some roots, an inherited search path finds the file first.
            (Found::Library(_, Via::Preload | Via::PreloadOverSearch), [(folder, _)])
                if self.search.inherits(file) && self.passed_on.contains(folder) =>
            {
                false
            }
            (Found::Library(library, _), [_]) => holders.iter().all(|&holder| holder == library),
            (_, candidates) => candidates.is_empty() && holders.is_empty(),
        };
        is_certain.then_some(found)
    }

    pub fn walk(&mut self, root: FileId) -> Scope {
        let mut by_name = index_vec![None; self.soname_holders.len()];
        let mut is_loaded = self.needs.map(|_, _| false);
        is_loaded[root] = true;
        self.answer_to_soname(root, &mut by_name);
        let (mut scope, mut queue) = (Vec::new(), VecDeque::from([(root, Rc::<[FolderId]>::from([]))]));
        while let Some((file, inherited)) = queue.pop_front() {
            let own = &self.search.folders[file];
            let is_runpath = !self.search.inherits(file);
            let passed_on = if is_runpath || inherited.starts_with(own) {
                inherited.clone()
            } else {
                own.iter().chain(inherited.iter().filter(|folder| !own.contains(folder))).copied().collect()
            };
            let inherited = if is_runpath { &[] } else { &inherited[..] };
            let mut results = Vec::with_capacity(self.needs[file].len());
            for &(name, id) in &self.needs[file] {
                let found = match by_name[id].filter(|_| !self.search.program_libraries.contains_key(name)) {
                    Some(loaded) => Found::Library(loaded, Via::EarlierLoad),
                    None => self.search.find(file, name, inherited),
                };
                results.push(found);
                let Some(library) = found.library() else { continue };
                if !name.contains('/') {
                    by_name[id] = Some(library);
                }
                if !is_loaded[library] {
                    is_loaded[library] = true;
                    self.answer_to_soname(library, &mut by_name);
                    queue.push_back((library, passed_on.clone()));
                }
            }
            scope.push(ScopeEntry { file, found: self.record(file, &results) });
        }
        scope
    }

    /// Most roots get the same results for a library, and then share one copy of them.
    fn record(&mut self, file: FileId, results: &[Found]) -> Rc<[Found]> {
        let worst = self.worst[file].get_or_insert_with(|| results.into());
        if **worst == *results {
            return worst.clone();
        }
        let worse = |(&old, &new): (&Found, &Found)| if new.severity() > old.severity() { new } else { old };
        *worst = worst.iter().zip(results).map(worse).collect();
        results.into()
    }

    fn answer_to_soname(&self, file: FileId, by_name: &mut IndexVec<NameId, Option<FileId>>) {
        if let Some(id) = self.sonames[file].filter(|_| self.search.libc == Libc::Glibc) {
            by_name[id].get_or_insert(file);
        }
    }
}
