//! Two distributions' libraries with one SONAME, where one cannot stand in for the other.

use std::collections::HashMap;

use foldhash::HashSet;

use crate::engine::resolve::DependencyGraph;
use crate::read::elf::Symbol;
use crate::read::model::FileId;
use crate::support::grouped;

pub struct Clash {
    pub soname: String,
    /// This file is linked against `expected`, and gets `intruder` if that library was loaded before.
    pub user: FileId,
    pub expected: FileId,
    pub intruder: FileId,
    /// The mangled imports that the intruder lacks.
    pub names: Vec<String>,
    /// Some file links the intruder, so an ordinary import loads it.
    pub is_intruder_linked: bool,
}

/// `is_candidate` leaves out the machine's files.
pub fn find(graph: &DependencyGraph, is_candidate: impl Fn(FileId) -> bool) -> Vec<Clash> {
    let set = graph.set();
    let needs = graph.needs_of(set.files().map(|(id, _)| id));
    let users =
        grouped(needs.filter_map(|(user, need)| Some((need.resolution.bundled()?, (user, &need.name)))));
    let loaded = set.files().filter(|(id, _)| graph.loader.is_loaded(*id) && is_candidate(*id));
    let libraries = loaded.filter(|(id, file)| !file.elf.is_python_extension || users.contains_key(id));
    let by_soname = grouped(libraries.filter_map(|(id, file)| Some((file.elf.soname.as_ref()?, id))));
    let mut clashes = Vec::new();
    for (soname, copies) in by_soname.into_iter().filter(|(_, copies)| copies.len() > 1) {
        let defined: HashMap<_, _> =
            copies.iter().map(|&copy| (copy, DefinedSymbols::of(graph, copy))).collect();
        let mut is_in_all = foldhash::HashMap::default();
        for &expected in &copies {
            let own_users = users.get(&expected).into_iter().flatten().filter(|(_, name)| *name == soname);
            for &(user, _) in own_users {
                let mut taken = taken_from(graph, user, &defined[&expected]);
                // Mostly every copy defines every import, and then no pair of copies need be compared.
                taken.retain(|import @ (symbol, version)| {
                    !*is_in_all
                        .entry((symbol.name, *version))
                        .or_insert_with(|| defined.values().all(|each| each.has(import)))
                });
                let is_rival = |copy: &&FileId| {
                    set.owner(**copy) != set.owner(expected)
                        && set[**copy].elf.machine == set[user].elf.machine
                };
                for &intruder in copies.iter().take_while(|_| !taken.is_empty()).filter(is_rival) {
                    let mut lacking: Vec<_> =
                        taken.iter().filter(|import| !defined[&intruder].has(import)).collect();
                    if lacking.is_empty() {
                        continue;
                    }
                    for other in graph.closure(user).into_iter().filter(|other| *other != expected) {
                        let elsewhere = DefinedSymbols::of(graph, other);
                        lacking.retain(|import| !elsewhere.has(import));
                    }
                    if lacking.is_empty() {
                        continue;
                    }
                    let mut names: Vec<_> = lacking.iter().map(|(symbol, _)| symbol.text()).collect();
                    names.sort();
                    let (soname, is_intruder_linked) = (soname.clone(), users.contains_key(&intruder));
                    clashes.push(Clash { soname, user, expected, intruder, names, is_intruder_linked });
                }
            }
        }
    }
    clashes
}

/// A symbol with its version.
type VersionedSymbol<'a> = (Symbol<'a>, Option<&'a str>);

/// Each name that a file defines, alone and with its version.
struct DefinedSymbols<'a>(HashSet<(&'a [u8], Option<&'a str>)>);

impl<'a> DefinedSymbols<'a> {
    fn of(graph: &'a DependencyGraph, file: FileId) -> Self {
        let symbols = &graph.set()[file].elf.symbols;
        let visible = symbols.definitions().filter(|symbol| symbol.visible);
        Self(
            visible
                .flat_map(|symbol| [(symbol.name, None), (symbol.name, symbols.version_of(&symbol))])
                .collect(),
        )
    }

    fn has(&self, (symbol, version): &VersionedSymbol) -> bool {
        self.0.contains(&(symbol.name, *version))
    }
}

fn taken_from<'a>(
    graph: &'a DependencyGraph,
    user: FileId,
    library: &DefinedSymbols,
) -> Vec<VersionedSymbol<'a>> {
    let symbols = &graph.set()[user].elf.symbols;
    let strong = symbols.imports().filter(|symbol| symbol.looked_up && !symbol.weak);
    strong.map(|symbol| (symbol, symbols.version_of(&symbol))).filter(|import| library.has(import)).collect()
}
