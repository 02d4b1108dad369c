//! Chooses the build of a framework that runs on every host.

use std::cmp::Reverse;

use pep508_rs::pep440_rs::Version;

use super::installed::InstalledFramework;
use super::setting::JobSetting;
use crate::engine::imports::{OtherBuild, Remedy};
use crate::read::package_data::GpuBuild;
use crate::read::requirements::Versions;

/// The builds that run on every host, the best first. A build of the installed release comes before any
/// other, and then one for the CUDA that the other packages have.
pub fn fitting(setting: &JobSetting, framework: &InstalledFramework) -> Vec<&'static GpuBuild> {
    let Some(release) = setting.metadata(framework.main).release() else { return Vec::new() };
    let (machine, installed_major) = (&setting.system().machine, setting.installed_major());
    let mut builds = Vec::from_iter(&framework.data.builds);
    builds.retain(|build| {
        setting.hosts.iter().all(|host| build.runs_on(host, machine))
            && (!framework.data.plug_in || build.install.versions.contains(&release))
    });
    builds.sort_by_key(|build| {
        // A driver runs later minors of its major too, though not their PTX.
        let is_past_a_driver =
            build.cuda.is_some_and(|cuda| setting.hosts.iter().any(|host| host.lacks(cuda)));
        (
            distance(build, &release),
            installed_major.is_some() && build.cuda.map(|cuda| cuda.major) != installed_major,
            build.cuda.filter(|_| is_past_a_driver),
            Reverse(build.cuda),
        )
    });
    builds
}

/// Orders builds by how near their releases are to the installed one: that one, later ones, earlier ones.
fn distance<'a>(
    build: &'a GpuBuild,
    release: &Version,
) -> (u8, Option<&'a Version>, Reverse<Option<&'a Version>>) {
    let [lowest, end] = build.install.bounds();
    if build.install.versions.contains(release) {
        (0, None, Reverse(None))
    } else if build.install.versions.is_disjoint(&Versions::lower_than(release.clone())) {
        (1, lowest, Reverse(None))
    } else {
        (2, None, Reverse(end))
    }
}

pub fn has_installed_release(setting: &JobSetting, framework: &InstalledFramework, build: &GpuBuild) -> bool {
    setting
        .metadata(framework.main)
        .release()
        .is_some_and(|release| build.install.versions.contains(&release))
}

pub fn remedy(setting: &JobSetting, framework: &InstalledFramework, build: &GpuBuild) -> Remedy {
    let release = setting
        .metadata(framework.main)
        .release()
        .filter(|_| has_installed_release(setting, framework, build));
    let specifier = match (release, &build.label) {
        (Some(release), Some(label)) => format!("=={release}+{label}"),
        (Some(release), None) if framework.data.plug_in => format!("=={release}"),
        // Two projects seldom have the same patch releases.
        (Some(release), None) => format!("=={}.*", Version::new(release.release().iter().take(2))),
        (None, _) => build.install.specifier(),
    };
    let is_replaced = |id: &_| {
        let stays = framework.data.plug_in && *id == framework.main;
        !stays && !setting.metadata(*id).project().is_some_and(|project| build.has_project(&project))
    };
    Remedy::OtherBuild(OtherBuild {
        framework: framework.main,
        replaced: framework.members.iter().copied().filter(is_replaced).collect(),
        shares_files: !framework.data.plug_in,
        requirement: build.install.with_specifier(&specifier),
        label: build.label.clone(),
        major: build.cuda.map(|cuda| cuda.major),
    })
}
