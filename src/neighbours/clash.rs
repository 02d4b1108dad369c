//! Two distributions' libraries with one SONAME, where one cannot stand in for the other.

use std::collections::{BTreeMap, HashMap};

use foldhash::HashSet;

use crate::elf::Symbol;
use crate::model::FileId;
use crate::resolve::DependencyGraph;

pub struct Clash {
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
    let (set, mut users) = (graph.set(), HashMap::<_, Vec<_>>::new());
    for (user, needs) in graph.needs.entries() {
        for need in needs {
            if let Some(library) = need.resolution.bundled() {
                users.entry(library).or_default().push((user, &need.name));
            }
        }
    }
    let mut by_soname = BTreeMap::<_, Vec<_>>::new();
    for (id, file) in set.files().filter(|(id, _)| graph.loader.is_loaded(*id) && is_candidate(*id)) {
        if let Some(soname) =
            file.elf.soname.as_ref().filter(|_| !file.elf.is_python_extension || users.contains_key(&id))
        {
            by_soname.entry(soname).or_default().push(id);
        }
    }
    let mut clashes = Vec::new();
    for (soname, copies) in by_soname.into_iter().filter(|(_, copies)| copies.len() > 1) {
        let defined: HashMap<_, _> =
            copies.iter().map(|&copy| (copy, Definitions::of(graph, copy))).collect();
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
                        let elsewhere = Definitions::of(graph, other);
                        lacking.retain(|import| !elsewhere.has(import));
                    }
                    let mut names: Vec<_> = lacking.iter().map(|(symbol, _)| symbol.text()).collect();
                    names.sort();
                    let is_intruder_linked = users.contains_key(&intruder);
                    clashes.extend((!names.is_empty()).then_some(Clash {
                        user,
                        expected,
                        intruder,
                        names,
                        is_intruder_linked,
                    }));
                }
            }
        }
    }
    clashes
}

/// A symbol with its version.
type Import<'a> = (Symbol<'a>, Option<&'a str>);

/// Each name that a file defines, alone and with its version.
struct Definitions<'a>(HashSet<(&'a [u8], Option<&'a str>)>);

impl<'a> Definitions<'a> {
    fn of(graph: &'a DependencyGraph, file: FileId) -> Self {
        let symbols = &graph.set()[file].elf.symbols;
        let visible = symbols.definitions().filter(|symbol| symbol.visible);
        Self(
            visible
                .flat_map(|symbol| [(symbol.name, None), (symbol.name, symbols.version_of(&symbol))])
                .collect(),
        )
    }

    fn has(&self, (symbol, version): &Import) -> bool {
        self.0.contains(&(symbol.name, *version))
    }
}

fn taken_from<'a>(graph: &'a DependencyGraph, user: FileId, library: &Definitions) -> Vec<Import<'a>> {
    let symbols = &graph.set()[user].elf.symbols;
    let strong = symbols.imports().filter(|symbol| symbol.looked_up && !symbol.weak);
    strong.map(|symbol| (symbol, symbols.version_of(&symbol))).filter(|import| library.has(import)).collect()
}
