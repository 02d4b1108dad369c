//! Faults as a user sees them: in terms of distributions and versions, with what would repair each.

use super::remedies::Remedy;
use crate::model::{DistributionId, FileId};
use crate::neighbours::ResolvedEnv;
use crate::package_data;

#[apply(choice)]
pub enum CauseKind {
    Module,
    Gone,
    CutShort,
    OtherPython,
    Refused,
    Library,
    Dependency,
    OtherVersion,
    Driver,
    Order,
    Symbols,
    PythonSymbols,
    StringAbi,
    SymbolVersion,
    Overwritten,
    LibraryPath,
    StaticTls,
    OtherCuda,
    OldAbi,
    ExecutableStack,
}

pub struct Cause {
    pub kind: CauseKind,
    /// The distribution whose file or module has the fault.
    pub owner: DistributionId,
    pub path: Option<String>,
    /// The modules, libraries or symbols that are missing.
    pub names: Vec<String>,
    /// The library that lacks the symbols.
    pub library: Option<FileId>,
    /// The other distribution that is involved.
    pub holder: Option<DistributionId>,
    /// The declared dependencies that are not installed.
    pub uninstalled: Vec<String>,
    /// What the file is built for, and what is there.
    pub wanted: Option<String>,
    pub found: Option<String>,
    /// The releases of torch that the owner fits, where the installed one lacks its imports.
    pub built_for: Option<String>,
    pub remedies: Vec<Remedy>,
    /// Why no command repairs it safely, and the choices.
    pub conflict: Option<String>,
}

impl Cause {
    pub(super) fn new(kind: CauseKind, owner: DistributionId, path: Option<&str>) -> Self {
        let (names, uninstalled, remedies) = Default::default();
        Self {
            kind,
            owner,
            path: path.map(Into::into),
            names,
            library: None,
            holder: None,
            uninstalled,
            wanted: None,
            found: None,
            built_for: None,
            remedies,
            conflict: None,
        }
    }

    pub(super) fn with_uninstalled(self, uninstalled: Vec<String>) -> Self {
        let remedy = Remedy::Dependencies { user: self.owner, projects: uninstalled.clone() };
        Self { remedies: Vec::from_iter((!uninstalled.is_empty()).then_some(remedy)), uninstalled, ..self }
    }

    /// Another build of the project, which does not need the missing libraries.
    pub fn other_build(&self, all: &ResolvedEnv) -> Option<&'static str> {
        package_data::build_without(&all.set()[self.owner].package.metadata.project()?, self.names.iter())
            .filter(|_| self.kind == CauseKind::Library)
    }

    pub fn is_damage(&self) -> bool {
        matches!(self.kind, CauseKind::Gone | CauseKind::CutShort)
    }
}
