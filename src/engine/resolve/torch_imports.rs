//! What a distribution's files import from libtorch.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::graph::DependencyGraph;
use super::transitive::Transitive;
use crate::engine::provider::torch::{self, API};
use crate::read::elf::Symbol;
use crate::read::model::{DistributionId, FileId};

impl DependencyGraph {
    /// By file, the strong imports that may be libtorch's and that the distribution does not define itself.
    pub fn torch_imports(&self, id: DistributionId) -> &BTreeMap<FileId, Vec<String>> {
        self.torch[id].imports.get_or_init(|| self.find_torch_imports(id))
    }

    fn find_torch_imports(&self, id: DistributionId) -> BTreeMap<FileId, Vec<String>> {
        let set = self.set();
        let strong = |file: FileId| set[file].elf.symbols.imports().filter(|symbol| !symbol.weak);
        // Other projects have C names that start with `torch_` too.
        let is_torchs = |file: FileId, name: &[u8]| {
            API.has_cxx_symbol(name)
                || (API.has_c_symbol(name)
                    && (self.brings(file, Transitive::Framework)
                        || torch::dependency(&self.dependencies[id]).is_some()))
        };
        let users = set.files_of(id).filter(|&file| strong(file).any(|each| is_torchs(file, each.name)));
        let wanted = Vec::from_iter(users.map(|file| {
            (file, Vec::from_iter(strong(file).filter(|symbol| API.may_have_symbol(symbol.name))))
        }));
        if wanted.is_empty() {
            return BTreeMap::new();
        }
        let digests = HashSet::from_iter(wanted.iter().flat_map(|(_, all)| all).map(|each| each.digest));
        let exports = set.files_of(id).flat_map(|file| set[file].elf.symbols.exports());
        let own =
            HashSet::from_iter(exports.filter(|each| digests.contains(&each.digest)).map(|each| each.name));
        let outside = |(file, mut symbols): (FileId, Vec<Symbol>)| {
            symbols.retain(|symbol| !own.contains(symbol.name));
            let names = BTreeSet::from_iter(symbols.iter().map(|symbol| symbol.text()));
            symbols.iter().any(|each| is_torchs(file, each.name)).then(|| (file, Vec::from_iter(names)))
        };
        wanted.into_iter().filter_map(outside).collect()
    }
}
