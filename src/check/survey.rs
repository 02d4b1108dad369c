//! Describes inputs without a verdict, for `summary` and `init`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::resolve::resolve_alone;
use crate::config::Config;
use crate::input::Kind;
use crate::model::{Depth, Progress, Set, for_each_input};
use crate::release::Summary;
use crate::resolve::{DistView, Resolution};
use crate::scan::cuda::DeviceCode;
use crate::support::Unchecked;

#[derive(Default)]
pub struct Survey {
    /// For each input, the majors of the runtimes that its files use.
    pub majors: Vec<BTreeSet<u32>>,
    /// For each input, the GPUs that all its kernels run on. `None` where it has none.
    pub gpus: Vec<Option<BTreeSet<u32>>>,
    /// The libraries that wheels need, and that nothing explains.
    pub outside: BTreeSet<String>,
    /// The libraries that the driver or a declared dependency supplies.
    pub supplied: BTreeSet<String>,
    pub unchecked: Unchecked,
}

pub fn summarise(paths: &[PathBuf], config: &Config, progress: &Progress) -> (Vec<Summary>, Unchecked) {
    let mut summaries = Vec::new();
    let unchecked =
        for_each_subject(paths, config, progress, |subject| summaries.push(Summary::of(subject).in_brief()));
    (summaries, unchecked)
}

fn for_each_subject(
    paths: &[PathBuf],
    config: &Config,
    progress: &Progress,
    mut look: impl FnMut(DistView),
) -> Unchecked {
    let reading = config.reading(Depth::Whole, &[], progress);
    let mut unchecked = Unchecked::default();
    for_each_input(paths, &reading, &mut unchecked, |distribution, _| {
        look(DistView::of(&resolve_alone(Set::of(distribution), config)));
    });
    unchecked
}

pub fn survey(paths: &[PathBuf], config: &Config, progress: &Progress) -> Survey {
    let mut survey = Survey::default();
    survey.unchecked = for_each_subject(paths, config, progress, |subject| {
        let graph = subject.graph;
        let runtimes = subject.files().flat_map(|(file, _)| graph.runtimes(file));
        survey.majors.push(runtimes.filter_map(|runtime| Some(runtime.version?.major)).collect());
        survey.gpus.push(gpus(subject));
        let needs = graph.needs.iter().flatten().filter(|_| subject.package().kind == Kind::Wheel);
        // A need with a path is an error of its own, which no config should hide.
        let outside = needs
            .filter(|need| matches!(need.resolution, Resolution::Unexplained) && !need.name.contains('/'));
        survey.outside.extend(outside.map(|need| need.name.clone()));
        let supplied = graph
            .needs
            .iter()
            .flatten()
            .filter(|need| matches!(need.resolution, Resolution::Driver | Resolution::Dependency(_)));
        survey.supplied.extend(supplied.map(|need| need.name.clone()));
    });
    survey
}

/// Files that are built for single GPUs count only where there are no others.
fn gpus(subject: DistView) -> Option<BTreeSet<u32>> {
    let codes = subject
        .files()
        .filter_map(|(_, file)| file.cuda.device_code.as_ref())
        .filter(|code| code.may_have_kernels());
    let (specialised, general): (Vec<_>, Vec<_>) =
        codes.partition(|code| code.objects.is_some() && code.is_specialised());
    let common = general.into_iter().map(DeviceCode::wholly_served_gpus).reduce(|a, b| &a & &b);
    common.or_else(|| specialised.into_iter().map(DeviceCode::wholly_served_gpus).reduce(|a, b| &a | &b))
}
