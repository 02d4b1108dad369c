//! Where a job is to run, and with which packages.

use std::path::{Path, PathBuf};

use crate::engine::imports::{Fault, FaultKind};
use crate::engine::neighbours::ResolvedEnv;
use crate::engine::provider::{packages, split_toolkit};
use crate::read::input::environment::{Environment, UserProgram};
use crate::read::input::{Metadata, TargetSystem};
use crate::read::model::{DistributionId, Stops};
use crate::read::scan::cuda::GpuHost;

pub struct JobSetting<'a> {
    pub all: &'a ResolvedEnv,
    pub environment: &'a Environment,
    pub search_path: &'a [PathBuf],
    /// Empty where no GPU is present or named.
    pub hosts: Vec<GpuHost>,
    /// The `libcuda.so.1` that works, unless a host will mount one.
    pub driver: Option<&'a Path>,
    /// The system is running, and is no image.
    pub is_live: bool,
    /// The variables are the job's own. Otherwise its environment may yet be activated.
    pub is_started: bool,
    pub programs: &'a [UserProgram],
    pub shows_optional_parts: bool,
}

impl JobSetting<'_> {
    pub(super) fn system(&self) -> &TargetSystem {
        &self.environment.system
    }

    pub(super) fn metadata(&self, id: DistributionId) -> &Metadata {
        &self.all.set()[id].package.metadata
    }

    /// Each distribution that has a name, with its project.
    pub(super) fn projects(&self) -> impl Iterator<Item = (DistributionId, String)> {
        let all = self.all.set().distributions();
        let named = all.filter_map(|(id, each)| Some((id, each.package.metadata.project()?)));
        named.filter(|(id, project)| self.all.project(project) == Some(*id))
    }

    /// The CUDA major of NVIDIA's installed wheels, where they agree.
    pub(super) fn installed_major(&self) -> Option<u32> {
        let major = |(id, project): (_, String)| {
            packages::named(&split_toolkit(&project).0).filter(|known| known.versioned_as_toolkit)?;
            u32::try_from(self.metadata(id).release()?.release()[0]).ok()
        };
        let majors = Vec::from_iter(self.projects().filter_map(major));
        majors.first().copied().filter(|first| majors.iter().all(|other| other == first))
    }

    pub(super) fn fault(kind: FaultKind, owner: DistributionId, user: &'static str, module: &str) -> Fault {
        Fault {
            stops: Stops::Gpu,
            user: Some(user),
            imports: [module.into()].into(),
            ..Fault::new(kind, owner)
        }
    }
}
