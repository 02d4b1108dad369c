//! The frameworks in an environment, and which build of each is on disk.

use itertools::Itertools;

use super::setting::JobSetting;
use crate::engine::imports::{Fault, FaultKind};
use crate::engine::resolve::opened::declared_toolkit;
use crate::read::model::{DistributionId, FileId, Stops};
use crate::read::package_data::{self, Framework};
use crate::read::scan::Vendor;
use crate::support::Pattern;

pub struct InstalledFramework {
    pub data: &'static Framework,
    /// The distribution whose modules are on disk.
    pub main: DistributionId,
    /// With its plug-ins, and with other builds that were written over.
    pub members: Vec<DistributionId>,
    pub(super) written_over: Vec<DistributionId>,
    /// Empty for a build without NVIDIA's GPUs. Of several plug-ins, any one will do.
    pub(super) gpu_builds: Vec<InstalledBuild>,
    pub(super) is_for_other_gpus: bool,
}

pub(super) struct InstalledBuild {
    pub id: DistributionId,
    pub major: Option<u32>,
    /// The largest of its data's `gpu-files`.
    pub main_file: Option<FileId>,
}

impl InstalledFramework {
    pub(super) fn all_in(setting: &JobSetting) -> Vec<Self> {
        let projects = Vec::from_iter(setting.projects());
        package_data::frameworks().filter_map(|data| Self::of(setting, data, &projects)).collect()
    }

    fn of(
        setting: &JobSetting,
        data: &'static Framework,
        projects: &[(DistributionId, String)],
    ) -> Option<Self> {
        let all = setting.all;
        let is_member = |project: &str| {
            data.is_project(project) || data.builds.iter().any(|build| build.has_project(project))
        };
        let named = Vec::from_iter(projects.iter().filter(|(_, project)| is_member(project)));
        let members = Vec::from_iter(named.iter().map(|(id, _)| *id));
        let is_written_over = |id: DistributionId| {
            let mut overwrites = members.iter().flat_map(|&winner| &all.overwrites[winner]);
            overwrites.any(|each| each.loser == id && each.is_winner_known)
        };
        let own = named.iter().filter(|(_, project)| data.is_project(project)).map(|(id, _)| *id);
        let main = own.min_by_key(|&id| is_written_over(id))?;
        let on_disk = members.iter().copied().filter(|&id| id == main || !is_written_over(id));
        let gpu_builds = Vec::from_iter(on_disk.filter_map(|id| InstalledBuild::of(setting, data, id)));
        let is_for_other_gpus = gpu_builds.is_empty()
            && projects.iter().any(|(id, _)| has_file(setting, *id, &data.other_gpu_files));
        let written_over = members.iter().copied().filter(|&id| id != main && is_written_over(id)).collect();
        Some(Self { data, main, members, written_over, gpu_builds, is_for_other_gpus })
    }

    pub fn is_gpu_build(&self) -> bool {
        !self.gpu_builds.is_empty()
    }

    pub(super) fn major(&self) -> Option<u32> {
        self.gpu_builds.iter().filter_map(|build| build.major).max()
    }

    /// `failure` is how its process ended.
    pub fn failed_job(&self, failure: String) -> Fault {
        let fault = JobSetting::fault(FaultKind::JobFails, self.main, &self.data.name, &self.data.module);
        Fault { found: Some(failure), hosts: Some(Vec::new()), ..fault }
    }

    /// Whether a fault keeps all its jobs off the GPU.
    pub fn is_stopped_by(&self, fault: &Fault) -> bool {
        let is_whole = match fault.stops {
            Stops::Import => true,
            Stops::Gpu => fault.features.is_empty(),
            Stops::Feature => {
                fault.falls_back_to_cpu && fault.preloader.is_none() && fault.kind != FaultKind::TooNew
            }
            Stops::Unknown | Stops::Part => false,
        };
        is_whole && self.has(fault)
    }

    /// `numba.cuda` has the faults of `numba` too.
    pub fn has(&self, fault: &Fault) -> bool {
        let top = self.data.module.split('.').next().unwrap_or_default();
        fault.imports.contains(&self.data.module)
            || (fault.stops <= Stops::Unknown && fault.imports.contains(top))
    }
}

/// A file that is recorded and gone counts, since another fault tells of that.
fn has_file(setting: &JobSetting, id: DistributionId, globs: &[Pattern]) -> bool {
    let package = &setting.all.set()[id].package;
    let entries = package.entries.iter().map(|entry| &entry.path);
    let recorded = entries.chain(package.mismatches.iter().map(|each| &each.path));
    let links = package.symlinks.iter().map(|(link, _)| link);
    !globs.is_empty() && recorded.chain(links).any(|path| globs.iter().any(|glob| glob.matches_path(path)))
}

impl InstalledBuild {
    fn of(setting: &JobSetting, data: &Framework, id: DistributionId) -> Option<Self> {
        let (graph, set) = (&setting.all.graph, setting.all.set());
        let states_cuda = set[id].cuda_releases().is_some_and(|releases| !releases.is_empty());
        if !states_cuda && !has_file(setting, id, &data.gpu_files) {
            return None;
        }
        let is_named = |file: &FileId| data.gpu_files.iter().any(|glob| glob.matches_path(&set[*file].path));
        let main_file = set.files_of(id).filter(is_named).max_by_key(|&file| set[file].size);
        let by_file = || graph.majors(main_file?, Vendor::Nvidia).into_iter().exactly_one().ok();
        Some(Self { id, major: declared_toolkit(set, id).or_else(by_file), main_file })
    }
}
