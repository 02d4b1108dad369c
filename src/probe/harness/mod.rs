//! Where children run: a private folder, the processes themselves, and what can be seen of them.

mod memory_map;
mod process;
mod recognise;
mod supervise;
pub mod workspace;

use super::settings::ProbeSettings;
use crate::support::Limits;
pub use memory_map::MemoryMap;
pub use process::{ChildExit, ChildProcess};
pub use recognise::Recogniser;
pub use supervise::Supervisor;
use workspace::Workspace;

/// What every run for one input shares.
pub struct Harness<'a> {
    pub settings: &'a ProbeSettings,
    pub limits: &'a Limits,
    pub recogniser: Recogniser,
    pub workspace: Workspace,
    /// Last, so that the workspace is gone before a pending signal ends the process.
    _supervisor: Supervisor,
}

impl<'a> Harness<'a> {
    pub fn set_up(settings: &'a ProbeSettings, limits: &'a Limits) -> Result<Self, String> {
        let _supervisor = Supervisor::start();
        let workspace =
            Workspace::create().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        Ok(Self { settings, limits, recogniser: Recogniser::default(), workspace, _supervisor })
    }
}
