//! Libraries that a wheel's import needs before anything has loaded them.

use foldhash::HashSet;
use itertools::Itertools;

use super::fault::Fault;
use super::process::{Process, Setting};
use super::run::Run;
use crate::load_plan::{Interpreter, plan};
use crate::loader::Via;
use crate::model::{DistributionId, FileId};
use crate::neighbours::ResolvedEnv;
use crate::resolve::{DependencyGraph, DistView, Resolution, Transitive};
use crate::support::LibraryName;

pub struct EarlyNeed {
    /// The import.
    pub module: String,
    pub file: FileId,
    pub name: String,
    /// The file of the set that has the name. Without one, a declared dependency has the library.
    pub copy: Option<FileId>,
    /// No system has the library, so the file does not load.
    pub is_certain: bool,
    /// The import fails with the file.
    pub is_required: bool,
}

pub fn early_needs(
    graph: &DependencyGraph,
    environment: Option<&ResolvedEnv>,
    id: DistributionId,
) -> Vec<EarlyNeed> {
    let mut needs = graph.needs_of(graph.set().files_of(id));
    let depends_on_order = needs.any(|(file, need)| match &need.resolution {
        Resolution::Dependency(_) => {
            graph.supplier(file, &need.name).is_some() && !graph.searches_supplier(file, &need.name)
        }
        resolution => matches!(resolution, Resolution::Bundled(_, Via::Preload)),
    });
    if !depends_on_order {
        return Vec::new();
    }
    let (setting, repaired, mut early) =
        (Setting::new(graph, environment, true), HashSet::default(), Vec::new());
    plan(graph.set(), &Interpreter::for_wheels(), |plan| {
        for root in plan.add([id]) {
            let mut run = Run::new(plan, Process::new(&setting, &repaired));
            let fatal = run.import(root.module).err().map(|raised| raised.failures).unwrap_or_default();
            run.survived
                .retain(|failure| failure.file.is_some_and(|file| !run.process.loaded.contains(&file)));
            for (failures, is_certain, is_required) in
                [(fatal, true, true), (run.survived, true, false), (run.process.doubts, false, false)]
            {
                for fault in failures.iter().flat_map(|failure| failure.faults.clone()) {
                    if let Fault::Order { file, name, copy } = fault
                        && graph.set().owner(file) == id
                    {
                        let module = plan.module(root.module).name.to_string();
                        early.push(EarlyNeed { module, file, name, copy, is_certain, is_required });
                    }
                }
            }
        }
    });
    early.into_iter().unique_by(|need| (need.file, need.name.clone())).collect()
}

impl DistView<'_> {
    /// Whether the load plan shows that an import needs a dependency's library before anything can have
    /// loaded it.
    pub fn is_needed_early(self, file: FileId, name: &str) -> bool {
        let find = || {
            early_needs(self.alone(), None, self.id).into_iter().map(|need| (need.file, need.name)).collect()
        };
        self.alone().early_needs.get_or_init(find).contains(&(file, name.into()))
    }

    /// Whether a dependency such as PyTorch loads a library on import, or the package's Python code seems to,
    /// unless the load plan shows that the file comes first.
    pub fn is_loaded_first(self, file: FileId, name: &str) -> bool {
        let library = LibraryName::parse(name);
        let is_loaded = self.dependencies().suppliers(&library).iter().any(|each| each.loads_first())
            || self.distribution().may_preload(library.stem)
            || self.alone().brings(file, Transitive::Framework);
        is_loaded && !self.is_needed_early(file, name)
    }
}
