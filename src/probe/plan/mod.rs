//! Decides which files are probed, and in which children.

mod stage;
pub mod target;
mod with_embedded_host;
mod with_python;

use super::bench::Bench;
use crate::supply::Subject;
pub use stage::{Host, Plan, Stage, folder_of};
pub use target::{Chosen, Target};
use with_embedded_host::EmbeddedPlanner;
use with_python::PythonPlanner;

pub enum Planner {
    Embedded(EmbeddedPlanner),
    Python(PythonPlanner),
}

impl Planner {
    /// Finds out what this machine offers.
    pub fn survey(bench: &Bench) -> Result<Self, String> {
        match &bench.settings.python {
            Some(path) => PythonPlanner::survey(bench, path).map(Self::Python),
            None => EmbeddedPlanner::survey(bench).map(Self::Embedded),
        }
    }

    /// Lays the input out as its children will need it.
    pub fn install(&self, bench: &Bench, subject: Subject) -> Result<(), String> {
        bench.workspace.install(subject.package()).map_err(|error| error.to_string())?;
        let Self::Python(python) = self else { return Ok(()) };
        if let Some(reason) = python.misfit(&subject.package().wheel) {
            return Err(reason);
        }
        python.link_neighbours(bench, subject).map_err(|error| error.to_string())
    }

    pub fn plan(&self, bench: &Bench, target: &Target, cuda_major: Option<u32>) -> Result<Plan, String> {
        let file = target.file();
        match self {
            Self::Python(python) if file.elf.is_python_extension && !python.imports(&file.path) => {
                Err("its file name is for another Python; pass --python one that imports it".into())
            }
            Self::Python(python) => Ok(python.plan(bench, target)),
            Self::Embedded(embedded) => embedded.plan(bench, target, cuda_major),
        }
    }
}
