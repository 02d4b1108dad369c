//! The load plans of a set. A module is read when the first plan reaches it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::absence::Vocabulary;
use super::builtins::Builtins;
use super::evaluator::{Evaluator, SHARED_FUEL};
use super::finder::{Finder, Interpreter, members};
use super::roots::{self, Root, RootKind};
use super::sources::Sources;
use super::standard::is_standard;
use super::steps::{Module, ModuleId, Unbound};
use crate::read::input::Entry;
use crate::read::input::environment::UserProgram;
use crate::read::model::{DistributionId, Set};
use crate::support::{ErrorKind, Skip, Unchecked};

pub struct LoadPlan<'a> {
    evaluator: Evaluator<'a>,
    read_ahead: &'a dyn Fn(&str),
    vocabulary: Vocabulary<'a>,
    /// The answers of `lacks`.
    lacking: RefCell<HashMap<(Unbound, bool), bool>>,
    /// For each module that the search path lacks: whether something of its name is on disk, and who has a
    /// copy.
    missing: RefCell<HashMap<String, (bool, HashSet<DistributionId>)>>,
}

/// The plan lives only as long as the threads that parse for it.
pub fn plan<T>(set: &Set, interpreter: &Interpreter, look: impl FnOnce(&mut LoadPlan) -> T) -> T {
    let finder = Finder::new(set, interpreter);
    let sources = Sources::new(&finder);
    rayon::in_place_scope(|scope| {
        let evaluator = Evaluator {
            set,
            builtins: Builtins { finder: &finder, changed_variables: HashSet::default() },
            read: &|entry: &Entry, package: &str| sources.take(entry, package, scope),
            modules: Default::default(),
            namespaces: Default::default(),
            by_name: Default::default(),
            unread: Vec::new(),
            deferred: Vec::new(),
            labels: 0,
            depth: 0,
            shared_fuel: SHARED_FUEL,
        };
        look(&mut LoadPlan {
            evaluator,
            missing: RefCell::default(),
            vocabulary: Vocabulary::default(),
            lacking: RefCell::default(),
            read_ahead: &|module| drop(sources.start(module, scope)),
        })
    })
}

impl LoadPlan<'_> {
    /// Plans the imports of these distributions, and gives them in the order of their names.
    pub fn add(&mut self, distributions: impl IntoIterator<Item = DistributionId>) -> Vec<Root> {
        let (set, interpreter) = (self.evaluator.set, self.evaluator.builtins.finder.interpreter);
        let named =
            |id| roots::names(set, id, interpreter).into_iter().map(move |(name, place)| (name, (id, place)));
        let names = BTreeMap::from_iter(
            distributions
                .into_iter()
                .flat_map(named)
                .filter(|(name, _)| !is_standard(name, interpreter.python)),
        );
        names.keys().for_each(|name| (self.read_ahead)(name));
        let mut roots = Vec::new();
        for (name, (distribution, place)) in names {
            let module = self.evaluator.module_with_parents(&name);
            roots.extend(module.map(|module| Root {
                name,
                kind: RootKind::Package,
                module,
                distribution,
                place,
            }));
        }
        roots
    }

    /// Plans the import of the module at an installed path.
    pub fn add_module(&mut self, installed: &str) -> Option<ModuleId> {
        self.evaluator.module_with_parents(&self.interpreter().module_name(installed)?)
    }

    /// Plans the import of a submodule that users import, by its installed path.
    pub fn add_submodule(&mut self, distribution: DistributionId, installed: &str) -> Option<Root> {
        let module = self.add_module(installed)?;
        let name = self.module(module).name.to_string();
        Some(Root { name, kind: RootKind::Module, module, distribution, place: installed.into() })
    }

    /// `distribution` has the program as its one file.
    pub fn add_program(&mut self, distribution: DistributionId, program: &UserProgram) -> Option<Root> {
        let member = members(self.evaluator.set, distribution).pop()?;
        let module = self.evaluator.main_module(member);
        let kind = if program.folder.is_some() { RootKind::Script } else { RootKind::Module };
        Some(Root { name: program.name.clone(), kind, module, distribution, place: member.installed.into() })
    }

    /// Plans a module that imports each of a distribution's, and calls each function of theirs.
    pub fn add_whole_code(&mut self, distribution: DistributionId) -> ModuleId {
        self.evaluator.whole_code(distribution)
    }

    /// Ends the plan without freeing its syntax trees, which takes a twentieth of `doctor`'s time.
    pub fn abandon(&mut self) {
        std::mem::forget((
            std::mem::take(&mut self.evaluator.modules),
            std::mem::take(&mut self.evaluator.namespaces),
        ));
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.evaluator.modules[id]
    }

    pub fn interpreter(&self) -> &Interpreter<'_> {
        self.evaluator.builtins.finder.interpreter
    }

    /// Whether a module that the search path lacks may be found all the same: in a form that is not read, or
    /// as a vendored copy of a distribution that hooks imports.
    pub fn may_provide(&self, module: &str, hooking: &HashSet<DistributionId>) -> bool {
        let mut known = self.missing.borrow_mut();
        let (is_on_disk, holders) = known.entry(module.into()).or_insert_with(|| {
            (
                self.interpreter().is_in(&self.interpreter().search_path, module),
                self.evaluator.builtins.finder.holders_of(module),
            )
        });
        *is_on_disk || !holders.is_disjoint(hooking)
    }

    /// `may_search` allows for reading all the Python of the module's distribution.
    pub fn lacks(&self, wanted: &Unbound, may_search: bool) -> bool {
        let find = || self.evaluator.lacks(wanted, may_search.then_some(&self.vocabulary));
        *self.lacking.borrow_mut().entry((wanted.clone(), may_search)).or_insert_with(find)
    }

    /// Whether asking a module for a name may import more. With native code, the name more likely comes from
    /// that.
    pub fn imports_on_demand(&self, module: ModuleId) -> bool {
        let is_pure = |owner: DistributionId| self.evaluator.set[owner].files.is_empty();
        self.module(module).owner.is_some_and(is_pure) && self.evaluator.has_getter(module)
    }

    /// Whether the code of a distribution's Python has a word anywhere.
    pub fn mentions(&self, id: DistributionId, word: &str) -> bool {
        self.vocabulary.has(self.evaluator.set, id, word)
    }

    pub fn note_unread(&self, unchecked: &mut Unchecked) {
        for (member, error) in &self.evaluator.unread {
            let (input, path) = (&self.evaluator.set[member.owner].package.name, Some(member.path));
            let reason = format!("what it imports is not known, since {error}");
            match error.kind {
                ErrorKind::Io => unchecked.refuse(input, path, error.kind.because(reason)),
                _ => unchecked.skip(input, path, Skip::UnreadPython, reason),
            }
        }
    }
}
