//! What the lints and `fix` ask of the imports.

use super::roles::{LoadRole, Roles};
use super::verdicts::Imports;
use super::whole_code::WholeCode;
use crate::engine::provider::Answer;
use crate::engine::resolve::{DependencyGraph, DistView, Transitive};
use crate::read::model::{DistributionId, FileId};
use crate::support::LibraryName;

impl Imports {
    /// Whether a library is in the process when a file needs it. `None` where no import shows that.
    pub fn earlier_load(&self, file: FileId, name: &str) -> Option<Answer> {
        self.evidence.libraries.get(&(file, name.into())).copied()
    }

    /// Whether that is proven. A file that links a framework loads only after all that the framework brings.
    pub fn is_loaded_first(&self, input: DistView, file: FileId, name: &str) -> bool {
        match self.earlier_load(file, name) {
            Some(Answer::Yes) => true,
            Some(Answer::No) => false,
            Some(Answer::Unknown) | None => {
                input.alone().brings(file, Transitive::Framework)
                    && input.dependencies().supplier(&LibraryName::parse(name)).is_some()
            }
        }
    }

    /// Whether each import of a distribution brings a top-level module from outside the set.
    pub fn imports_outside(&self, id: DistributionId, module: &str) -> bool {
        let mut own = self.loaded.iter().filter(|each| each.distribution == id).peekable();
        own.peek().is_some() && own.all(|each| each.outside_imports.contains(module))
    }

    /// Whether an import fails for want of this library, or with `None`, of the file's symbols.
    pub fn stops_import(&self, file: FileId, library: Option<&str>) -> bool {
        self.fatal.contains(&(file, library.map(Into::into)))
    }

    /// Whether the plan proves `global_definitions`, which needs no further Python to be read.
    pub fn binds_symbols_of(&self, file: FileId) -> bool {
        self.evidence.symbols.get(&file) == Some(&Answer::Yes)
    }

    /// Whether a library that was loaded globally defines a file's undefined symbols.
    pub fn global_definitions(&self, graph: &DependencyGraph, file: FileId) -> Answer {
        self.evidence.symbols.get(&file).copied().unwrap_or_else(|| {
            let definers = graph.unresolved(file).iter().flat_map(|each| each.definers.iter().copied());
            let mut owners = [file].into_iter().chain(definers).map(|each| graph.set().owner(each));
            Answer::unknown_if(owners.any(|owner| self.whole_code(graph, owner).loads_globally))
        })
    }

    /// The role of a member that is named as an extension module. `file` is the member, if it is ELF.
    pub fn module_role(&self, id: DistributionId, path: &str, file: Option<FileId>) -> Option<LoadRole> {
        role_in(&self.roles, id, path, file)
    }

    /// Whether the code that imports such a member goes on where that fails.
    pub fn is_guarded(&self, input: DistView, path: &str, file: Option<FileId>) -> bool {
        let role = self.module_role(input.id, path, file);
        let role =
            role.or_else(|| role_in(&self.whole_code(input.graph(), input.id).roles, input.id, path, file));
        matches!(role, Some(LoadRole::Alternative | LoadRole::Guarded))
    }

    fn whole_code(&self, graph: &DependencyGraph, id: DistributionId) -> &WholeCode {
        self.whole_code[id].get_or_init(|| WholeCode::of(graph, id))
    }
}

/// `None` for a member that no step loads.
fn role_in(roles: &Roles, id: DistributionId, path: &str, file: Option<FileId>) -> Option<LoadRole> {
    let of_file = file.and_then(|file| roles.files.get(&file)).filter(|role| **role != LoadRole::OnDemand);
    of_file.or(roles.broken.get(&(id, path.into()))).copied()
}
