//! Holds the names that Python takes from a library to what `dlsym` would find there.

use foldhash::HashSet;

use super::transitive::Transitive;
use super::view::DistView;
use crate::engine::loader::system;
use crate::engine::provider::{Answer, System};
use crate::read::model::FileId;
use crate::read::python::ctypes::NameLookup;
use crate::read::scan::cuda::libraries;
use crate::support::grouped;

pub struct FailedLookup<'a> {
    pub lookup: &'a NameLookup,
    pub file: FileId,
    /// Another of the files that the handle can be of has the name.
    pub has_exporter: bool,
    /// A library outside the input may have it.
    pub may_be_outside: bool,
}

impl<'a> DistView<'a> {
    pub fn failed_lookups(self) -> Vec<FailedLookup<'a>> {
        let (all, ids) = (&self.distribution().lookups().all, self.ids());
        let mut failed = Vec::new();
        for (libraries, lookups) in grouped(all.iter().map(|lookup| (&lookup.libraries, lookup))) {
            let names = HashSet::from_iter(lookups.iter().map(|lookup| lookup.name.as_bytes()));
            let found = Vec::from_iter(
                libraries.indexes.iter().map(|&index| (ids[index], self.found_in(ids[index], &names))),
            );
            let most = found.iter().map(|(_, own)| own.len()).max().unwrap_or(0);
            // With so few of the names, the code is for another library than these.
            if libraries.is_open && 2 * most < names.len() {
                continue;
            }
            for lookup in lookups {
                let name = lookup.name.as_bytes();
                let exporters = Vec::from_iter(found.iter().filter(|(_, own)| own.contains(name)));
                for (file, own) in found.iter().filter(|(_, own)| !own.contains(name)) {
                    // A build for the CPU has a few of a GPU build's names, and is not held to the others.
                    let is_like = |(other, theirs): &&(FileId, HashSet<&[u8]>)| {
                        let (shared, in_either) =
                            (own.intersection(theirs).count(), own.union(theirs).count());
                        let is_mostly_same = shared > 0 && 10 * (shared + 1) >= 9 * in_either;
                        is_mostly_same || self.set().other_builds(*file).any(|build| build == *other)
                    };
                    let is_due = if exporters.is_empty() {
                        2 * own.len() >= most
                    } else {
                        exporters.iter().any(is_like)
                    };
                    let outside = if is_due { self.has_outside(*file, name) } else { Answer::Yes };
                    if outside != Answer::Yes {
                        let (has_exporter, may_be_outside) =
                            (!exporters.is_empty(), outside == Answer::Unknown);
                        failed.push(FailedLookup { lookup, file: *file, has_exporter, may_be_outside });
                    }
                }
            }
        }
        failed
    }

    /// `dlsym` also searches the libraries that a file loads, where its own imports are.
    fn found_in<'n>(self, file: FileId, names: &HashSet<&'n [u8]>) -> HashSet<&'n [u8]> {
        let symbols =
            self.alone().closure(file).into_iter().flat_map(|each| self.set()[each].elf.symbols.all());
        let usable =
            symbols.filter(|symbol| symbol.exported || (!symbol.defined && symbol.version_index > 1));
        usable.filter_map(|symbol| names.get(symbol.name).copied()).collect()
    }

    fn has_outside(self, file: FileId, name: &[u8]) -> Answer {
        let graph = self.alone();
        let needs = Vec::from_iter(graph.needs_of(graph.closure(file)).map(|(_, need)| need));
        let is_needed = |library: &str| {
            system::is_always_loaded(library) || needs.iter().any(|need| need.name == library)
        };
        let owner = libraries::owner_of_symbol(name);
        let is_nvidias =
            owner.is_some_and(|library| graph.brings(file, Transitive::Stem(library.stem.as_str().into())));
        if System::of(&graph.loader, file).definers(name).any(is_needed) || is_nvidias {
            return Answer::Yes;
        }
        // A library's names mostly start alike, and another library's do not start so.
        let start = &name[..name.len().min(4)];
        let is_in_own_style =
            self.set()[file].elf.symbols.exports().any(|symbol| symbol.name.starts_with(start));
        Answer::unknown_if(!is_in_own_style && graph.brings(file, Transitive::UnknownBesidesFrameworks))
    }
}
