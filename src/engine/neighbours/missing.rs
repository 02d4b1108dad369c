//! The other versions that are installed of a library that is missing.

use super::resolved_env::InstalledDist;
use crate::engine::provider::{Answer, Provider, toolkits};
use crate::engine::resolve::{Need, Resolution};
use crate::read::model::{DistributionId, FileId};
use crate::read::scan::cuda::libraries;
use crate::support::LibraryName;

/// A library that has the stem of a missing one.
pub struct OtherVersion {
    pub name: String,
    pub holder: DistributionId,
    /// This version is not in the set: an installer would fetch it as a dependency of the holder.
    pub is_predicted: bool,
}

impl<'a> InstalledDist<'a> {
    /// Another distribution that has a needed library, or another version of it.
    pub fn answer_to(self, file: FileId, name: &str) -> Option<DistributionId> {
        let needs = &self.all.graph.needs[file];
        let indexes =
            || needs.iter().enumerate().rev().map(|(index, need)| (need.name.clone(), index)).collect();
        let need = &needs[*self.all.need_indexes[file].get_or_init(indexes).get(name)?];
        let holder = match need.resolution.bundled() {
            Some(library) => self.all.set().owner(library),
            None => self.outdated(file, need).filter(|_| !self.is_unused(file))?.holder,
        };
        Some(holder).filter(|holder| *holder != self.id)
    }

    /// The other version that is installed, where a need is not met.
    pub fn outdated(self, file: FileId, need: &Need) -> Option<OtherVersion> {
        if !self.is_unmet(need) {
            return None;
        }
        let set = self.all.set();
        let present = self
            .other_version(file, &need.name, matches!(need.resolution, Resolution::Dependency(_)))
            .map(|copy| {
                let name = set[copy].own_name().into();
                OtherVersion { name, holder: set.owner(copy), is_predicted: false }
            });
        present.or_else(|| self.predicted_version(&need.name).filter(|_| self.all.machine.is_none()))
    }

    /// A given torch for CUDA 13 means `libcudart.so.13`, though NVIDIA's wheels are not given.
    fn predicted_version(self, name: &str) -> Option<OtherVersion> {
        let wanted = LibraryName::parse(name);
        if wanted.hashed || libraries::toolkits_of(name).is_empty() {
            return None;
        }
        let names = Vec::from_iter(
            toolkits().iter().filter_map(|major| libraries::versioned_name(wanted.stem, Some(*major))),
        );
        let brings = |holder: DistributionId| {
            let name = names
                .iter()
                .find(|name| self.all.graph.dependencies[holder].has_library(name) == Answer::Yes)?;
            Some(OtherVersion { name: name.clone(), holder, is_predicted: true })
        };
        self.all.requirements.present(self.id).into_iter().find_map(brings)
    }

    pub(super) fn is_unmet(self, need: &Need) -> bool {
        match &need.resolution {
            Resolution::Unexplained | Resolution::Unreachable(_) => true,
            // An installer would still fetch the dependency, unless the set is a finished installation.
            Resolution::Dependency(name) => self.all.machine.is_some() && name != "python",
            _ => false,
        }
    }

    /// With `is_declared`, only a package that is known to supply such a library counts.
    pub fn other_version(self, needer: FileId, name: &str, is_declared: bool) -> Option<FileId> {
        let (set, wanted) = (self.all.set(), LibraryName::parse(name));
        let is_alike = |other: &&String| {
            *other != name && !LibraryName::parse(other).hashed && !wanted.hashed && !name.contains('/')
        };
        let copies = self
            .all
            .names_with_stem(wanted.stem)
            .iter()
            .filter(is_alike)
            .flat_map(|other| self.all.copies(other));
        // A copy that an unrelated package bundles for its own use says nothing about this environment.
        let counts = |&copy: &FileId| {
            let holder = set.owner(copy);
            let is_related = self.is_own_or_required(copy);
            let is_private = || set[holder].files.iter().any(|file| file.elf.is_python_extension);
            self.all.requirements.is_known_for(holder, wanted.stem)
                || (!is_declared && (is_related || !is_private()))
        };
        copies.copied().filter(|&copy| set[copy].elf.machine == set[needer].elf.machine).filter(counts).min()
    }
}
