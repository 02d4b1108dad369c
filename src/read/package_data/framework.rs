//! A package that runs jobs on a GPU, and the builds that there are of it: `[[framework]]`.

use serde::Deserialize;

use super::project_glob::ProjectGlob;
use super::run_time::VersionRange;
use crate::read::input::TargetSystem;
use crate::read::requirements::Requirement;
use crate::read::scan::cuda::{GpuHost, Version};
use crate::support::document::deserialize_from_text;
use crate::support::{Pattern, many};

deserialize_from_text!(Version, ["integer", "string"]);
deserialize_from_text!(Requirement, "string");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Framework {
    pub name: String,
    pub module: String,
    #[serde(deserialize_with = "many")]
    projects: Vec<ProjectGlob>,
    /// The module of the framework whose jobs it only adds to.
    pub extends: Option<String>,
    #[serde(default, deserialize_with = "many")]
    pub gpu_files: Vec<Pattern>,
    #[serde(default, deserialize_with = "many")]
    pub other_gpu_files: Vec<Pattern>,
    /// Its builds are plug-ins beside it, which must have its own version.
    #[serde(default)]
    pub plug_in: bool,
    #[serde(default)]
    pub builds: Vec<GpuBuild>,
    #[serde(default)]
    pub off: Vec<Switch>,
    #[serde(default)]
    pub broken_by: Vec<Switch>,
    #[serde(default)]
    pub unstated: Vec<Unstated>,
    pub job: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct GpuBuild {
    pub install: Requirement,
    /// The further projects that it consists of.
    #[serde(default, deserialize_with = "many")]
    pub parts: Vec<String>,
    pub cuda: Option<Version>,
    /// What its versions end with, after `+`. It is then on the project's own index.
    pub label: Option<String>,
    /// Its cubins on x86-64 and on aarch64. Without these, all that its CUDA compiles for.
    gpus: Option<Vec<u32>>,
    arm_gpus: Option<Vec<u32>>,
}

/// A variable, and the values with which it counts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub variable: String,
    #[serde(deserialize_with = "many")]
    values: Vec<Pattern>,
    #[serde(default, deserialize_with = "many")]
    except: Vec<Pattern>,
}

/// A requirement that some releases have, and that their metadata leaves out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unstated {
    pub versions: VersionRange,
    pub requires: Requirement,
}

impl Framework {
    pub fn is_project(&self, project: &str) -> bool {
        self.projects.iter().any(|glob| glob.matches(project))
    }
}

impl GpuBuild {
    pub fn has_project(&self, project: &str) -> bool {
        self.install.name == project || self.parts.iter().any(|part| part == project)
    }

    /// `machine` is as `uname -m` names it.
    pub fn runs_on(&self, host: &GpuHost, machine: &str) -> bool {
        let Some(cuda) = self.cuda else { return true };
        let cubins = match (&self.gpus, &self.arm_gpus) {
            (None, None) => None,
            (_, arm_gpus) if machine == "aarch64" => Some(arm_gpus.as_deref().unwrap_or_default()),
            (gpus, _) => gpus.as_deref(),
        };
        let has_code = match (cubins, host.gpu) {
            (Some(cubins), Some(gpu)) => cubins.iter().any(|&cubin| gpu.runs_cubin(cubin)),
            (Some(cubins), None) => !cubins.is_empty(),
            (None, gpu) => gpu.is_none_or(|gpu| gpu.runs_code_of(cuda)),
        };
        has_code && !host.lacks_major(cuda.major)
    }
}

impl Switch {
    /// The variable's value, if that is one of them.
    pub fn value_on(&self, system: &TargetSystem) -> Option<String> {
        let value = system.variable(&self.variable)?.to_string_lossy();
        let is_among = |globs: &[Pattern]| globs.iter().any(|glob| glob.matches(&value.to_lowercase()));
        (is_among(&self.values) && !is_among(&self.except)).then(|| value.to_string())
    }
}
