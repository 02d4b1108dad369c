//! Files that were built for old releases of another package's C interface, such as NumPy 1.

use rayon::prelude::*;

use super::resolved_env::{InstalledDist, ResolvedEnv};
use crate::read::model::{DistributionId, FileId, Set};
use crate::read::requirements::Requirement;
use crate::read::scan::abi::{Abi, abis};

/// A distribution's files that run only with some releases of another package.
pub struct OldAbi {
    pub abi: &'static Abi,
    pub files: Vec<FileId>,
}

impl OldAbi {
    pub fn of(set: &Set, id: DistributionId) -> Option<Self> {
        let marked =
            Vec::from_iter(set.files_of(id).filter_map(|file| Some((file, set[file].built_for()?.abi))));
        let abi = marked.first()?.1;
        let is_own = set[id].package.metadata.project().as_ref() == Some(&abi.project);
        (!is_own).then(|| Self { abi, files: marked.into_iter().map(|(file, _)| file).collect() })
    }

    /// The releases that the files run with.
    pub fn requirement(&self) -> Option<Requirement> {
        requirement(self.abi)
    }
}

fn requirement(abi: &Abi) -> Option<Requirement> {
    Requirement::parse(&format!("{}{}", abi.project, abi.versions))
}

impl ResolvedEnv {
    /// Reads on all cores what `abi_mismatch` will ask of each file.
    pub fn read_abi_marks(&self) {
        let may_mismatch = |(id, _): &(_, _)| InstalledDist { all: self, id: *id }.may_have_abi_mismatch();
        let files =
            Vec::from_iter(self.set().distributions().filter(may_mismatch).flat_map(|(_, each)| &each.files));
        files.par_iter().for_each(|file| _ = file.built_for());
    }
}

impl InstalledDist<'_> {
    /// The installed release of a package whose old interface would not be served.
    pub fn too_new_for(self, abi: &Abi) -> Option<DistributionId> {
        let id = self.all.project(&abi.project).filter(|id| *id != self.id)?;
        let version = self.all.set()[id].package.metadata.version.as_ref()?;
        (!requirement(abi)?.admits(version)).then_some(id)
    }

    /// Where this is false, no file need be read for its marks.
    pub fn may_have_abi_mismatch(self) -> bool {
        abis().iter().any(|abi| self.too_new_for(abi).is_some())
    }

    /// The files that the installed release of a package does not serve, with that release.
    pub fn abi_mismatch(self) -> Option<(OldAbi, DistributionId)> {
        if !self.may_have_abi_mismatch() {
            return None;
        }
        let old = OldAbi::of(self.all.set(), self.id)?;
        let installed = self.too_new_for(old.abi)?;
        Some((old, installed))
    }
}
