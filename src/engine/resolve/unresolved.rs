//! Why an import that the loader cannot bind is missing, where nothing outside the set could explain it.

use std::collections::{BTreeMap, HashSet};

use super::expected::ExpectedProviders;
use super::resolution::{Need, Resolution};
use crate::engine::loader::{Binder, Loader, system};
use crate::engine::provider::{
    Answer, Dependencies, InterpreterSymbols, Nvidia, Provider, Pythons, System, frameworks, is_python_symbol,
};
use crate::read::elf::Kind;
use crate::read::model::{FileId, PerDistribution, PerFile};
use crate::read::scan::cuda::libraries;
use crate::support::stem_of;

/// Worst first.
#[apply(choice)]
pub enum UnresolvedCause {
    /// The library that should define the symbol's version is there, and does not define it.
    Stale,
    /// The library that the symbol belongs to by its name is there, and does not define it.
    Lacking,
    /// The import has no version, and glibc defines the symbol only under an old version.
    Unversioned,
    Nowhere,
    /// The name is torch's, and no release in the index has it.
    Unreleased,
    /// A member outside the scope defines the symbol.
    Elsewhere,
    /// A system library that was not linked defines the symbol.
    Unlinked,
}

pub struct Unresolved {
    /// A mangled symbol, or a version that no listed symbol carries.
    pub name: String,
    pub cause: UnresolvedCause,
    pub version: Option<String>,
    /// The member or system library that the cause refers to.
    pub library: Option<String>,
    /// The file of the set that should have defined it.
    pub lacking: Option<FileId>,
    /// The files of the set that do define it, outside the scope of some root.
    pub definers: Vec<FileId>,
    /// An extension module or a program loads the file, so it is no plug-in whose host could define the
    /// symbol.
    pub is_unhosted: bool,
}

/// What a root's scope takes from outside the set.
#[derive(Default)]
struct Outside<'a> {
    system: HashSet<&'a str>,
    has_nvidia: bool,
    has_unknown: bool,
}

/// `may_be_outside` says whether a name may come from an outside library whose symbols are unknown, where the
/// scope has such a library.
pub fn find<'a>(
    loader: &Loader,
    needs: &PerFile<Vec<Need>>,
    pythons: &PerDistribution<Pythons>,
    dependencies: &dyn Fn(FileId) -> &'a Dependencies,
    may_be_outside: fn(&[u8]) -> bool,
) -> PerFile<Vec<Unresolved>> {
    let (set, owners) = (&loader.set, ExpectedProviders::new(loader));
    let is_described = |file, name: &[u8]| {
        Nvidia.has_symbol(name) != Answer::No
            || (frameworks().any(|(_, api)| api.has_cxx_symbol(name))
                && dependencies(file).has_symbol(name) != Answer::No)
    };
    // Where the set has a library's real files, those count in place of its description.
    let interpreter = InterpreterSymbols::of(loader);
    let is_supplied = |file, name: &[u8]| {
        interpreter
            .has_symbol(set, file, name)
            .unwrap_or_else(|| pythons[set.owner(file)].has_symbol(name) != Answer::No)
            || (is_described(file, name) && !owners.has_owner_of(name))
            || System::of(loader, file).has_symbol(name) == Answer::Yes
    };
    let mut binder = Binder::new(loader, &is_supplied);
    let mut found = set.per_file(|_, _| BTreeMap::<String, Unresolved>::new());
    let roots = if binder.has_work() { loader.roots().collect() } else { Vec::new() };
    for root in roots {
        let misses = binder.misses(root);
        if misses.is_empty() {
            continue;
        }
        let outside = outside_of(loader, needs, root);
        let is_unhosted = set[root].elf.is_python_extension || set[root].elf.kind != Kind::SharedLibrary;
        for (file, request) in misses {
            let definers: Vec<_> = binder.definers(request).collect();
            if definers.iter().any(|definer| loader.global.contains(definer)) {
                continue;
            }
            let name = request.symbol.map_or(&[][..], |symbol| symbol.name);
            let system = System::of(loader, file);
            let (in_system, is_compat) =
                (Vec::from_iter(system.definers(name)), system.is_compat_symbol(name));
            let displacer = definers.iter().find_map(|&definer| owners.in_place_of(root, definer));
            // Another distribution's copy is no more than a coincidence, unless its import loads it globally.
            let is_own = |&definer: &FileId| set.owner(definer) == set.owner(file);
            let elsewhere = definers.iter().copied().filter(|_| displacer.is_none()).find(is_own);
            // A library that is nowhere may be the one with the symbol. Among wheels, the system may still
            // have that library, and then a framework's names are not in it.
            let lacks_library =
                needs[file].iter().any(|need| matches!(need.resolution, Resolution::Unexplained));
            let is_frameworks = || frameworks().any(|(_, api)| api.has_symbol(name));
            let may_blame = !lacks_library || (loader.config.machine.is_none() && is_frameworks());
            let lacking = displacer
                .or_else(|| owners.by_prefix(root, name).filter(|_| elsewhere.is_none()))
                .filter(|_| may_blame);
            let path = |file: FileId| Some(set[file].path.as_str());
            let is_in_system = in_system.iter().any(|library| outside.system.contains(library));
            let (cause, library, lacking) = match (request.version, lacking, in_system.first(), elsewhere) {
                (Some((_, library)), ..) => (UnresolvedCause::Stale, path(library), Some(library)),
                _ if is_in_system && !is_compat => continue,
                (_, Some(library), ..) => (UnresolvedCause::Lacking, path(library), Some(library)),
                _ if outside.has_unknown && may_be_outside(name) => continue,
                _ if is_described(file, name) => continue,
                (.., Some(definer)) if is_compat => (UnresolvedCause::Elsewhere, path(definer), None),
                (.., library, _) if is_compat => (UnresolvedCause::Unversioned, library.copied(), None),
                // NVIDIA's libraries load librt and GCC's themselves.
                (.., Some(_), _) if outside.has_nvidia => continue,
                (.., Some(library), _) => (UnresolvedCause::Unlinked, Some(*library), None),
                (.., Some(definer)) => (UnresolvedCause::Elsewhere, path(definer), None),
                _ => (
                    UnresolvedCause::Nowhere,
                    None,
                    owners.only_neighbour(file).filter(|_| !is_python_symbol(name)),
                ),
            };
            let (version, library) =
                (request.version.map(|(need, _)| need.version.clone()), library.map(Into::into));
            let name = request.symbol.map(|symbol| symbol.text()).or(version.clone()).unwrap_or_default();
            let new = Unresolved { name, cause, version, library, lacking, definers, is_unhosted };
            found[file].entry(new.name.clone()).or_insert(new).is_unhosted |= is_unhosted;
        }
    }
    set.per_file(|file, _| without_named_versions(std::mem::take(&mut found[file])))
}

impl Unresolved {
    pub(super) fn unreleased(name: &str) -> Self {
        let (version, library, lacking, definers, is_unhosted) = Default::default();
        Self {
            name: name.into(),
            cause: UnresolvedCause::Unreleased,
            version,
            library,
            lacking,
            definers,
            is_unhosted,
        }
    }
}

/// Drops a missing version where the symbols that have that version are listed.
fn without_named_versions(found: BTreeMap<String, Unresolved>) -> Vec<Unresolved> {
    let imports_with_version = found.values().filter(|each| each.version.as_ref() != Some(&each.name));
    let named: HashSet<_> = imports_with_version.filter_map(|each| each.version.clone()).collect();
    found.into_values().filter(|each| !named.contains(&each.name)).collect()
}

fn outside_of<'a>(loader: &Loader, needs: &'a PerFile<Vec<Need>>, root: FileId) -> Outside<'a> {
    let mut outside = Outside::default();
    for member in loader.scope(root) {
        let unmet =
            needs[member.file].iter().zip(member.found.iter()).filter(|(_, found)| found.library().is_none());
        for (need, _) in unmet {
            let stem = stem_of(&need.name);
            if matches!(need.resolution, Resolution::System) && system::has_known_symbols(&need.name) {
                outside.system.insert(&need.name);
                outside.system.extend(system::brought_by(&need.name));
            } else if libraries::by_stem(stem).is_some_and(|library| library.has_known_api()) {
                outside.has_nvidia = true;
            } else if !stem.starts_with("libpython") {
                outside.has_unknown = true;
            }
        }
    }
    outside
}
