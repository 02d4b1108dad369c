//! Decides which files are probed, and in which children.

mod stage;
pub mod target;
mod with_embedded_host;
mod with_python;

use super::harness::Harness;
use crate::engine::resolve::DistView;
use crate::read::input::TargetSystem;
use crate::read::input::environment::Environment;
pub use stage::{Host, Schedule, Stage, folder_of};
pub use target::{Chosen, ProbedFile};
use with_embedded_host::EmbeddedPlanner;
use with_python::PythonPlanner;

pub enum Scheduler {
    Embedded(EmbeddedPlanner),
    Python(PythonPlanner),
}

impl Scheduler {
    /// Finds out what this machine offers.
    pub fn survey(harness: &Harness) -> Result<Self, String> {
        match &harness.settings.python {
            Some(path) => PythonPlanner::survey(harness, path, false).map(Self::Python),
            None => EmbeddedPlanner::survey(harness).map(Self::Embedded),
        }
    }

    /// Uses the Python of the active environment, or else the one on PATH.
    pub fn survey_active_python(harness: &Harness) -> Result<Self, String> {
        let path = Environment::active(&TargetSystem::host())
            .map_or("python3".into(), |prefix| prefix.join("bin/python"));
        PythonPlanner::survey(harness, &path, true).map(Self::Python)
    }

    /// Adds to the installed input what its children will need.
    pub fn prepare(&self, harness: &Harness, subject: DistView) -> Result<(), String> {
        let Self::Python(python) = self else { return Ok(()) };
        if let Some(reason) = python.incompatibility(&subject.package().metadata) {
            return Err(reason);
        }
        python.link_neighbours(harness, subject).map_err(|error| error.to_string())
    }

    pub fn schedule(
        &self,
        harness: &Harness,
        target: &ProbedFile,
        cuda_major: Option<u32>,
    ) -> Result<Schedule, String> {
        let file = target.file();
        // Paths travel to the child as text.
        if target.path.to_str().is_none() || !target.path.exists() {
            return Err("its path is not valid UTF-8; rename its folders, or pack it as a wheel".into());
        }
        match self {
            Self::Python(python) if file.elf.is_python_extension && !python.imports(&file.path) => {
                Err("its file name is for another Python; pass --python one that imports it".into())
            }
            Self::Python(python) => Ok(python.schedule(harness, target)),
            Self::Embedded(embedded) => embedded.schedule(harness, target, cuda_major),
        }
    }
}
