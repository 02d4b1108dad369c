//! Which load errors become faults.

use super::load_error::{LoadError, Refusal};
use crate::engine::load_plan::Damage;
use crate::engine::neighbours::{InstalledDist, ResolvedEnv};
use crate::engine::resolve::{DistView, Resolution};
use crate::read::model::FileId;
use crate::read::scan::cuda::libraries::is_nvidias;
use crate::support::LibraryName;

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// Under `doctor`.
    All,
    /// In a check, the errors between the input and other packages. The lints tell of the input's own, each
    /// with its fix.
    BetweenPackages(DistView<'a>),
}

impl Selection<'_> {
    pub fn is_all(self) -> bool {
        matches!(self, Self::All)
    }

    pub fn has(self, all: &ResolvedEnv, error: &LoadError) -> bool {
        let Self::BetweenPackages(input) = self else { return true };
        if error.file().is_some_and(|file| !input.owns(file)) {
            return false;
        }
        let is_others = |file: FileId| all.set().owner(file) != input.id;
        let alone = |file: FileId, name: &str| {
            input.alone().needs[file].iter().find(|need| need.name == name).map(|need| &need.resolution)
        };
        match error {
            LoadError::Order { name, copy, .. } => {
                let library = LibraryName::parse(name);
                let suppliers = input.dependencies().suppliers(&library);
                let has_folder = suppliers.iter().any(|each| !each.folders_of(&library).is_empty());
                copy.is_none_or(is_others) && !has_folder && !is_nvidias(name)
            }
            _ if all.set().distributions().nth(1).is_none() => false,
            LoadError::Library { file, name } => {
                let need = all.graph.needs[*file].iter().find(|need| need.name == *name);
                let installed = InstalledDist { all, id: input.id };
                need.is_some_and(|need| installed.outdated(*file, need).is_some())
                    || matches!(alone(*file, name), Some(Resolution::Dependency(_)))
            }
            LoadError::Refused { file, refusal: Refusal::Need(name), .. } => {
                !matches!(alone(*file, name), Some(Resolution::NotALibrary { .. }))
            }
            LoadError::Symbols { lacking, .. } => lacking.is_some_and(is_others),
            LoadError::Broken(broken) => matches!(broken.damage, Damage::Gone | Damage::CutShort),
            LoadError::OtherCuda { .. } => true,
            _ => false,
        }
    }
}
