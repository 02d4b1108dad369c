//! Which file defines each import, under each root.

use std::rc::Rc;

use foldhash::HashMap;

use super::libc::Libc;
use super::loaded::Loader;
use super::scope::ScopeEntry;
use super::search::Found;
use crate::read::elf::{Symbol, VersionNeed};
use crate::read::model::{FileId, PerFile};

/// Something that a file asks for.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    /// `None` for a version need as such.
    pub symbol: Option<Symbol<'a>>,
    /// The version, and the file of the set that should define it.
    pub version: Option<(&'a VersionNeed, FileId)>,
}

impl Lookup<'_> {
    fn is_weak(self) -> bool {
        self.symbol.is_some_and(|symbol| symbol.weak)
    }
}

pub struct Binder<'a> {
    loader: &'a Loader,
    /// The imports that the set's own files may have to define.
    imports: PerFile<Vec<Symbol<'a>>>,
    definitions: HashMap<&'a [u8], Vec<(FileId, Symbol<'a>)>>,
    /// The lookups that a file's direct needs do not satisfy, by the file and by the libraries that it got.
    open: HashMap<(FileId, *const [Found]), Rc<[Lookup<'a>]>>,
}

impl<'a> Binder<'a> {
    /// `is_supplied` names the unversioned imports of a file that are there under any root.
    pub fn new(loader: &'a Loader, is_supplied: &dyn Fn(FileId, &[u8]) -> bool) -> Self {
        let mut definitions = HashMap::<_, Vec<_>>::default();
        let imports = loader.set.per_file(|id, file| {
            let is_open = |symbol: &Symbol| match version_of(loader, id, symbol) {
                Some(need) => loader.anywhere(&need.library).is_some(),
                None => !symbol.weak && !is_supplied(id, symbol.name),
            };
            let wanted = file.elf.symbols.imports().chain(file.elf.symbols.copies());
            Vec::from_iter(wanted.filter(|symbol| symbol.looked_up && is_open(symbol)))
        });
        definitions.reserve(imports.iter().map(Vec::len).sum());
        definitions.extend(imports.iter().flatten().map(|symbol| (symbol.name, Vec::new())));
        let digests = foldhash::HashSet::from_iter(imports.iter().flatten().map(|symbol| symbol.digest));
        if !definitions.is_empty() {
            for (id, file) in loader.set.files() {
                let copies =
                    foldhash::HashSet::from_iter(file.elf.symbols.copies().map(|copy| copy.position));
                let is_sought = |symbol: &Symbol| {
                    symbol.visible && digests.contains(&symbol.digest) && !copies.contains(&symbol.position)
                };
                for symbol in file.elf.symbols.definitions().filter(is_sought) {
                    definitions.entry(symbol.name).and_modify(|definers| definers.push((id, symbol)));
                }
            }
        }
        Self { loader, imports, definitions, open: HashMap::default() }
    }

    /// Whether any root could miss anything. If not, no scope need be walked.
    pub fn has_work(&self) -> bool {
        let mut needs = self.loader.set.files().flat_map(|(_, file)| &file.elf.version_needs);
        !self.definitions.is_empty() || needs.any(|need| self.loader.anywhere(&need.library).is_some())
    }

    /// The lookups of the files in a root's scope that no file of the scope satisfies.
    pub fn misses(&mut self, root: FileId) -> Vec<(FileId, Lookup<'a>)> {
        let scope = self.loader.scope(root);
        let mut open = Vec::new();
        for member in scope {
            open.extend(self.left_open(member).iter().map(|request| (member.file, *request)));
        }
        if open.is_empty() {
            return open;
        }
        let indexes: HashMap<_, _> =
            scope.iter().enumerate().map(|(index, member)| (member.file, index)).collect();
        let is_bound = |request: &Lookup<'a>| {
            let in_scope = self.definers(*request).filter_map(|file| Some((*indexes.get(&file)?, file)));
            in_scope.min().map_or(request.is_weak(), |(_, first)| !self.aborts_on(*request, first))
        };
        open.retain(|(_, request)| !is_bound(request));
        open
    }

    /// The files of the set, in or out of any scope, whose definition would do.
    pub fn definers(&self, request: Lookup<'a>) -> impl Iterator<Item = FileId> {
        self.fitting(request, self.definitions_of(request))
    }

    fn definitions_of(&self, request: Lookup) -> &[(FileId, Symbol<'a>)] {
        request.symbol.and_then(|symbol| self.definitions.get(symbol.name)).map_or(&[], Vec::as_slice)
    }

    /// Goes through the definitions or through `files`, whichever are fewer.
    fn is_defined_among(&self, request: Lookup<'a>, files: &foldhash::HashSet<FileId>) -> bool {
        let all = self.definitions_of(request);
        let of_file = |file: FileId| {
            &all[all.partition_point(|each| each.0 < file)..all.partition_point(|each| each.0 <= file)]
        };
        match all.len() <= files.len() {
            true => self.fitting(request, all).any(|file| files.contains(&file)),
            false => files.iter().any(|&file| self.fitting(request, of_file(file)).next().is_some()),
        }
    }

    fn fitting(
        &self,
        request: Lookup<'a>,
        definitions: &[(FileId, Symbol<'a>)],
    ) -> impl Iterator<Item = FileId> {
        let fits = move |(file, definition): &&(FileId, Symbol)| {
            let own = self.loader.set[*file].elf.symbols.version_of(definition);
            match (self.loader.libc, request.version) {
                (Libc::Musl, _) => definition.exported,
                // A hidden definition of the first version serves files from before there were versions.
                (_, None) => definition.exported || definition.version_index <= 2,
                (_, Some((need, _))) => own.map_or(definition.exported, |own| own == need.version),
            }
        };
        definitions.iter().filter(fits).map(|(file, _)| *file)
    }

    /// glibc asserts that the library named in a version need has versions at all, even for a weak import.
    fn aborts_on(&self, request: Lookup, definer: FileId) -> bool {
        request.version.is_some_and(|(_, library)| {
            library == definer && !self.loader.set[library].elf.symbols.has_versions
        })
    }

    fn left_open(&mut self, member: &ScopeEntry) -> Rc<[Lookup<'a>]> {
        let key = (member.file, Rc::as_ptr(&member.found));
        if !self.open.contains_key(&key) {
            let requests = self.requests_beyond_direct_needs(member).into();
            self.open.insert(key, requests);
        }
        self.open[&key].clone()
    }

    fn requests_beyond_direct_needs(&self, member: &ScopeEntry) -> Vec<Lookup<'a>> {
        let (loader, elf) = (self.loader, &self.loader.set[member.file].elf);
        let needs = loader.libc.needs(elf).zip(member.found.iter());
        let libraries: HashMap<_, _> =
            needs.filter_map(|((_, name), found)| Some((name, found.library()?))).collect();
        let direct: foldhash::HashSet<_> = libraries.values().copied().collect();
        let mut requests = Vec::new();
        for need in elf.version_needs.iter().filter(|need| !need.weak && loader.libc == Libc::Glibc) {
            let Some(&library) = libraries.get(need.library.as_str()) else { continue };
            if loader.set[library].elf.lacks_version(&need.version) {
                requests.push(Lookup { symbol: None, version: Some((need, library)) });
            }
        }
        for symbol in &self.imports[member.file] {
            let need = version_of(loader, member.file, symbol);
            let version = need.and_then(|need| Some((need, *libraries.get(need.library.as_str())?)));
            let request = Lookup { symbol: Some(*symbol), version };
            let is_for_outside = need.is_some() && version.is_none();
            let may_abort = version.is_some_and(|(_, library)| self.aborts_on(request, library));
            let is_met = symbol.weak || self.is_defined_among(request, &direct);
            if !is_for_outside && (may_abort || !is_met) {
                requests.push(request);
            }
        }
        requests
    }
}

/// musl pays no heed to versions.
fn version_of<'a>(loader: &'a Loader, file: FileId, symbol: &Symbol) -> Option<&'a VersionNeed> {
    let needs = &loader.set[file].elf.version_needs;
    needs.iter().find(|need| need.index == symbol.version_index).filter(|_| loader.libc == Libc::Glibc)
}
