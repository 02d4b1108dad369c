//! Whether a library that no search path leads to is in the process already.

use super::process::Process;
use crate::engine::load_plan::is_named_after;
use crate::engine::provider::{Answer, Dependency, packages};
use crate::read::model::FileId;
use crate::read::scan::cuda::libraries::is_nvidias;
use crate::support::LibraryName;

impl Process<'_> {
    /// `copy` is the library, where the set has it. `root` is the file that is being opened.
    pub fn has_loaded(&self, [file, root]: [FileId; 2], name: &str, copy: Option<FileId>) -> Answer {
        let set = self.context.graph.set();
        if self.loaded_by_name.contains(name) || self.loaded_by_name.contains(LibraryName::parse(name).stem) {
            return Answer::Yes;
        }
        let holder = copy.map(|copy| set.owner(copy));
        let by_the_set =
            [file, root].into_iter().any(|needer| self.may_have_loaded(set.owner(needer), holder));
        self.by_outside_imports(file, name, holder == Some(set.owner(file)))
            .max(Answer::unknown_if(by_the_set))
    }

    fn by_outside_imports(&self, file: FileId, name: &str, is_own: bool) -> Answer {
        let (dependencies, library) = (self.context.graph.dependencies_of(file), LibraryName::parse(name));
        let suppliers = dependencies.suppliers(&library);
        let loading = Vec::from_iter(suppliers.iter().filter(|each| each.loads_first()));
        if loading.iter().flat_map(|each| each.modules()).any(|module| self.outside_imports.contains(module))
        {
            return Answer::Yes;
        }
        // No other package knows of a wheel's private library.
        if is_own && !is_nvidias(name) && packages::with_library(library.stem).is_none() {
            return Answer::No;
        }
        // NVIDIA's wheels have no module that another package would import in passing.
        let needs_cuda_package = is_nvidias(name) && loading.is_empty();
        let is_unrelated = |module: &str| {
            let declared = dependencies.iter().find(|each| is_named_after(each.name(), module));
            needs_cuda_package && declared.is_some_and(|each| !may_load_cuda(each))
        };
        Answer::unknown_if(self.outside_imports.iter().any(|module| !is_unrelated(module)))
    }
}

fn may_load_cuda(dependency: &Dependency) -> bool {
    let name = dependency.name();
    dependency.is_listed()
        || dependency.toolkit_majors().is_some()
        || name.starts_with("cu")
        || ["cuda", "nvidia", "gpu"].iter().any(|word| name.contains(word))
}
