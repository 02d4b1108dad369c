//! What a name reaches where no search finds it. Python imports a dependency first, and packages load each
//! other's libraries by path, so it is taken to reach a library of that name anywhere in the set.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::requirement_graph::RequirementGraph;
use crate::elf::Kind;
use crate::loader::{Libc, Precedence, Preload, system};
use crate::model::{Distribution, DistributionId, FileId, Set};
use crate::scan::cuda::Identity;
use crate::scan::cuda::libraries::{self, Role};
use crate::supply::requirement::Requirement;
use crate::supply::{Dependency, is_torch_library};
use crate::support::library_name::LibraryName;
use crate::support::pattern::file_name;

/// The libraries on disk by file name and SONAME. The machine's own are not among them.
pub type SonameIndex = HashMap<String, Vec<FileId>>;

pub fn soname_index(set: &Set, is_on_offer: impl Fn(FileId) -> bool) -> SonameIndex {
    let mut soname_index = SonameIndex::new();
    for (id, file) in set.files().filter(|(id, _)| is_on_offer(*id)) {
        if file.elf.kind == Kind::SharedLibrary && file.cuda.identity != Some(Identity::Stub) {
            let names: HashSet<_> =
                file.elf.soname.as_deref().into_iter().chain([file_name(&file.path)]).collect();
            for name in names {
                soname_index.entry(name.into()).or_default().push(id);
            }
        }
    }
    soname_index
}

/// Whether `data/packages.toml` says that some version of a distribution has a library of this stem.
pub fn is_known_for(distribution: &Distribution, stem: &str) -> bool {
    let requirement = distribution.package.wheel.project().and_then(|project| Requirement::parse(&project));
    requirement.map(Dependency::new).is_some_and(|own| own.supplies(&LibraryName::parse(stem)))
}

pub fn arrange(
    set: &Set,
    libc: Libc,
    graph: &RequirementGraph,
    soname_index: &SonameIndex,
) -> HashMap<DistributionId, HashMap<String, Preload>> {
    let mut all = HashMap::new();
    for (consumer, distribution) in set.distributions() {
        let needs = || {
            distribution.files.iter().flat_map(|file| libc.needs(&file.elf).map(move |need| (need.1, file)))
        };
        let imports_torch = !graph.comes_with_torch(consumer)
            && (graph.torch.is_some_and(|torch| graph.depends_on(consumer, torch))
                || needs().any(|(name, _)| is_torch_library(LibraryName::parse(name).stem)));
        let mut preloads = HashMap::new();
        for (name, needer) in needs() {
            let Some(copies) = soname_index.get(name).filter(|_| !preloads.contains_key(name)) else {
                continue;
            };
            let library = LibraryName::parse(name);
            let is_system_file = system::is_system_library(name, libc, None)
                || (libraries::role_of(&library) == Some(Role::Driver) && !library.hashed);
            let preload = |&file: &FileId| {
                let provider = set.owner(file);
                let precedence = match provider == consumer || graph.depends_on(consumer, provider) {
                    _ if imports_torch && graph.comes_with_torch(provider) => Precedence::LibraryPath,
                    true => Precedence::SystemFolders,
                    false => Precedence::Nothing,
                };
                Preload { file, precedence }
            };
            let usable =
                copies.iter().filter(|&&file| !is_system_file && set[file].elf.machine == needer.elf.machine);
            let rank = |preload: &Preload| {
                let provider = set.owner(preload.file);
                (
                    provider == consumer,
                    preload.precedence,
                    is_known_for(&set[provider], library.stem),
                    Reverse(preload.file),
                )
            };
            preloads.extend(usable.map(preload).max_by_key(rank).map(|preload| (name.to_string(), preload)));
        }
        all.insert(consumer, preloads);
    }
    all
}
