//! A set after each of its roots has been loaded.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;

use super::config::LoaderConfig;
use super::layout::{Layout, Node, Other};
use super::libc::{Libc, NeedTag};
use super::scope::{Scope, ScopeEntry};
use super::search::{Found, Search};
use super::walk::Walker;
use super::{roots, search_path};
use crate::read::elf::Kind;
use crate::read::input::SITE_PACKAGES;
use crate::read::model::{FileId, PerFile, Set};
use crate::support::{file_name, normalise};

pub struct Loader {
    pub set: Set,
    pub libc: Libc,
    /// Some file needs static TLS. Few do, and otherwise no scope need be walked for it.
    pub has_initial_exec: bool,
    pub config: LoaderConfig,
    /// What the program and its preloads bring, whose symbols every file sees.
    pub global: HashSet<FileId>,
    /// Their needs that no search finds, each with the file that has it.
    pub lacking_at_start: Vec<(FileId, String)>,
    pub(super) layout: Layout,
    files: PerFile<Placed>,
    by_soname: HashMap<String, Vec<FileId>>,
}

struct Placed {
    /// Only roots have a scope. A root whose results are cached gets its scope on first use.
    scope: Option<OnceCell<Scope>>,
    /// `None` for a passive file that nothing loads.
    worst: Option<Rc<[Found]>>,
    cached: Option<Rc<[Found]>>,
}

impl Loader {
    pub fn load(set: Set, libc: Libc, config: LoaderConfig) -> Self {
        let needs = set.files().flat_map(|(_, file)| libc.needs(&file.elf));
        let wanted: foldhash::HashSet<_> = needs.map(|(_, name)| file_name(name)).collect();
        // Only of the files that were read whole: the others' strings are not worth a second reading.
        let scanned = set.files().filter_map(|(_, file)| file.library_names.get());
        let opened = scanned.flat_map(|names| names.dlopen_arguments());
        let layout = Layout::new(&set, &wanted.iter().copied().chain(opened).collect());
        let new_search = || Search::new(&set, libc, &layout, &config);
        let started = started(new_search(), &config);
        let mut search = new_search();
        search.program_libraries = started.names;
        let (global, lacking_at_start) = (started.files, started.lacking);
        let mut walker = Walker::new(search);
        let is_active = |file: &FileId| !config.passive.contains(file);
        let mut scopes = set.per_file(|_, _| None);
        let kept = |scope: Option<Scope>| Some(scope.map_or_else(OnceCell::new, OnceCell::from));
        let obvious_roots =
            Vec::from_iter(roots::obvious_roots(&set, &layout, &wanted).into_iter().filter(is_active));
        for &root in &obvious_roots {
            scopes[root] = kept(walker.load(root));
        }
        // The remaining files are needed only in a cycle, or by files that cannot find them.
        for file in roots::parents_first(&set, libc, &layout, &obvious_roots) {
            if walker.worst[file].is_none() && is_active(&file) {
                scopes[file] = kept(walker.load(file));
            }
        }
        let files = set.per_file(|id, _| Placed {
            scope: scopes[id].take(),
            worst: walker.worst[id].take(),
            cached: walker.cached[id].take(),
        });
        let by_soname =
            set.files().filter_map(|(id, file)| Some((file.elf.soname.clone()?, id))).into_group_map();
        let has_initial_exec = set.files().any(|(_, file)| !file.elf.initial_exec.is_empty());
        Self { set, libc, has_initial_exec, config, global, lacking_at_start, layout, files, by_soname }
    }

    /// Whether a user would load the file directly: no other file loads it, or it is an extension.
    pub fn is_root(&self, file: FileId) -> bool {
        self.files[file].scope.is_some()
    }

    pub fn is_loaded(&self, file: FileId) -> bool {
        self.files[file].worst.is_some()
    }

    /// Empty for a file that is no root.
    pub fn scope(&self, root: FileId) -> &[ScopeEntry] {
        self.files[root].scope.as_ref().map_or(&[], |scope| scope.get_or_init(|| self.cached_scope(root)))
    }

    fn cached_scope(&self, root: FileId) -> Scope {
        let member =
            |file: FileId| ScopeEntry { file, found: self.files[file].cached.clone().unwrap_or_default() };
        let (mut scope, mut seen, mut next) = (vec![member(root)], HashSet::from([root]), 0);
        while let Some(found) = scope.get(next).map(|member| member.found.clone()) {
            let libraries = found.iter().filter_map(|found| found.library());
            scope.extend(libraries.filter(|library| seen.insert(*library)).map(member));
            next += 1;
        }
        scope
    }

    /// Each need of a file, with its worst result under any root.
    pub fn needs(&self, file: FileId) -> impl Iterator<Item = (NeedTag, &str, Found)> {
        let needs =
            self.libc.needs(&self.set[file].elf).zip(self.files[file].worst.as_deref().unwrap_or_default());
        needs.map(|((tag, name), found)| (tag, name, *found))
    }

    pub fn roots(&self) -> impl Iterator<Item = FileId> {
        self.set.files().map(|(file, _)| file).filter(|&file| self.is_root(file))
    }

    pub fn with_soname(&self, soname: &str) -> &[FileId] {
        self.by_soname.get(soname).map_or(&[], Vec::as_slice)
    }

    /// Any file of this name or SONAME, wherever it lies.
    pub fn anywhere(&self, name: &str) -> Option<Node> {
        let by_file_name = self.layout.named(file_name(name)).first().map(|(_, node)| *node);
        by_file_name.or_else(|| self.with_soname(name).first().copied().map(Node::Elf))
    }

    /// The search path that would lead a file to the library of this name, where there is just one.
    pub fn entry_for(&self, file: FileId, name: &str) -> Option<String> {
        let is_fit = |node: &Node| {
            let elf = node.elf().map(|library| &self.set[library].elf);
            elf.is_some_and(|elf| {
                elf.kind == Kind::SharedLibrary && elf.machine == self.set[file].elf.machine
            })
        };
        let (only, _) =
            *self.layout.named(name).iter().filter(|(_, node)| is_fit(node)).exactly_one().ok()?;
        search_path::entry_between(self.set[file].folder(), &self.layout.folders[only])
    }

    pub fn other(&self, node: Node) -> Option<&Other> {
        if let Node::Other(id) = node { Some(&self.layout.others[id]) } else { None }
    }

    /// The folder of the set, if any, that one of a file's search paths leads to.
    pub fn folder_reached(&self, file: FileId, entry: &str) -> Option<&str> {
        let path = search_path::expand(entry, self.set[file].folder(), self.libc)?;
        Some(&self.layout.folders[self.layout.folder(&path)?])
    }

    /// Where a path from `$ORIGIN` leads within site-packages, whether or not the set has that folder.
    pub fn in_site_packages(&self, file: FileId, path: &str) -> Option<String> {
        let path = normalise(&search_path::expand(path, self.set[file].folder(), self.libc)?)?;
        Some(path.strip_prefix(SITE_PACKAGES)?.strip_prefix('/')?.into())
    }

    /// Whether, under every root, a search for this name passes through one of these folders of
    /// site-packages, by the time that this file needs it.
    pub fn searches_for(&self, file: FileId, name: &str, folders: &[String]) -> bool {
        let leads_there = |holder: FileId| {
            let entries =
                search_path::entries(&self.set[holder].elf, self.libc).filter(|entry| entry.searched);
            let mut reached = entries.filter_map(|entry| self.in_site_packages(holder, entry.text()));
            reached.any(|folder| folders.contains(&folder))
        };
        let finds = |scope: &[ScopeEntry]| {
            let Some(index) = scope.iter().position(|member| member.file == file) else { return true };
            let helps = |earlier: FileId| {
                (self.inherits(earlier) && self.inherits(file))
                    || self.needs(earlier).any(|need| need.1 == name)
            };
            scope[..index].iter().any(|earlier| helps(earlier.file) && leads_there(earlier.file))
        };
        // Nothing comes before a root.
        leads_there(file) || (!self.is_root(file) && self.roots().all(|root| finds(self.scope(root))))
    }

    pub(super) fn inherits(&self, file: FileId) -> bool {
        self.libc.passes_paths_on(&self.set[file].elf)
    }

    /// The folders in site-packages that a file's search paths lead to, and that the set does not have.
    pub fn neighbour_folders(&self, file: FileId) -> impl Iterator<Item = String> {
        let entries = search_path::entries(&self.set[file].elf, self.libc).map(|entry| entry.text());
        let outside = entries.filter(move |entry| self.folder_reached(file, entry).is_none());
        outside.filter_map(move |entry| self.in_site_packages(file, entry))
    }
}

/// What the machine's program and preloads bring, before any root is loaded.
#[derive(Default)]
struct StartedProgram<'a> {
    names: HashMap<&'a str, FileId>,
    files: HashSet<FileId>,
    lacking: Vec<(FileId, String)>,
}

fn started<'a>(search: Search<'a>, config: &LoaderConfig) -> StartedProgram<'a> {
    let (set, libc, mut program) = (search.set, search.libc, StartedProgram::default());
    let Some(machine) = &config.machine else { return program };
    let preloads = machine.preloads.iter().filter_map(|path| set.installed_at(path));
    let starts: Vec<_> = preloads.chain(search.program).collect();
    let mut walker = Walker::new(search);
    for member in starts.into_iter().flat_map(|start| walker.walk(start)) {
        let elf = &set[member.file].elf;
        program.files.insert(member.file);
        if let Some(soname) = &elf.soname {
            program.names.entry(soname).or_insert(member.file);
        }
        for ((_, name), found) in libc.needs(elf).zip(member.found.iter()) {
            match found {
                Found::Library(library, _) => _ = program.names.entry(name).or_insert(*library),
                Found::Nothing(_) => program.lacking.push((member.file, name.into())),
                Found::Unreadable | Found::Refused(_) => {}
            }
        }
    }
    program
}
