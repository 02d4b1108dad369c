//! Which library a need is bound against where no search path leads to one: the copy that Python code would
//! most likely have loaded. Whether an import does load that copy in time is for its load plan to say.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::requirement_graph::RequirementGraph;
use crate::engine::loader::{Libc, Precedence, Preload, system};
use crate::engine::provider::{Answer, Nvidia, Provider};
use crate::read::elf::Kind;
use crate::read::model::{DistributionId, FileId, Set};
use crate::read::package_data::Api;
use crate::read::scan::cuda::Identity;
use crate::read::scan::cuda::libraries::is_nvidias;
use crate::support::{LibraryName, file_name, stem_of};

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

/// For each name that a distribution needs, the library that is taken to be loaded before.
pub fn of(
    consumer: DistributionId,
    set: &Set,
    libc: Libc,
    requirements: &RequirementGraph,
    soname_index: &SonameIndex,
) -> HashMap<String, Preload> {
    let needs = || {
        set.files_of(consumer)
            .map(|file| &set[file])
            .flat_map(|file| libc.needs(&file.elf).map(move |need| (need.1, file)))
    };
    let is_loaded_by = |framework, id| framework == id || requirements.depends_on(framework, id);
    let imports = |&&(api, framework): &&(&Api, DistributionId)| {
        !is_loaded_by(framework, consumer)
            && (needs().any(|(name, _)| api.has_library(stem_of(name)))
                || requirements.depends_on(consumer, framework))
    };
    let imported = LazyCell::new(|| Vec::from_iter(requirements.frameworks.iter().filter(imports)));
    let absent = LazyCell::new(|| requirements.absent(consumer));
    let preload = |&file: &FileId| {
        let provider = set.owner(file);
        let is_loaded_with_it = |(_, framework): &(_, _)| is_loaded_by(*framework, provider);
        let precedence = if requirements.frameworks.iter().any(is_loaded_with_it)
            && imported.iter().copied().any(is_loaded_with_it)
        {
            Precedence::LibraryPath
        } else if provider == consumer || requirements.depends_on(consumer, provider) {
            Precedence::SystemFolders
        } else {
            Precedence::Nothing
        };
        Preload { file, precedence }
    };
    let mut preloads = HashMap::new();
    for (name, needer) in needs() {
        let Some(copies) = soname_index.get(name).filter(|_| !preloads.contains_key(name)) else { continue };
        if system::is_system_library(name, libc, None) || Nvidia.has_library(name) == Answer::Yes {
            continue;
        }
        let fits = |file: &&FileId| set[**file].elf.machine == needer.elf.machine;
        let from_own = &copies[copies.partition_point(|&file| set.owner(file) < consumer)..];
        let own = from_own.iter().take_while(|&&file| set.owner(file) == consumer).find(fits);
        let rank = |each: &Preload| {
            (
                each.precedence,
                requirements.is_known_for(set.owner(each.file), stem_of(name)),
                Reverse(each.file),
            )
        };
        // A package's private copy, such as triton's CUPTI, does not replace a declared dependency.
        let is_private = |copy: &Preload| {
            is_nvidias(name) && !rank(copy).1 && absent.supplier(&LibraryName::parse(name)).is_some()
        };
        let others =
            || copies.iter().filter(fits).map(preload).filter(|copy| !is_private(copy)).max_by_key(rank);
        let best = own.map(preload).or_else(others);
        preloads.extend(best.map(|preload| (name.to_string(), preload)));
    }
    preloads
}
