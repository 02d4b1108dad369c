//! Describes inputs without a verdict, for `summary` and `init`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::matrix::Matrix;
use crate::engine::resolve::{DependencyGraph, DistView, Resolution};
use crate::lint::config::Config;
use crate::lint::resolve;
use crate::read::input::PackageKind;
use crate::read::model::{Depth, FileId, Progress, Variant, for_each_distribution};
use crate::read::scan::cuda::DeviceCode;
use crate::read::scan::hip::AmdTarget;
use crate::release::{Summary, hooks};
use crate::support::Unchecked;

pub struct Survey<T> {
    pub inputs: Vec<T>,
    pub matrix: Matrix,
    pub unchecked: Unchecked,
}

/// What an input has today, and a config can hold it to.
pub struct Stock {
    pub input: String,
    /// For a wheel, the parts of its file name that outlive a release: the project, its labels, its Python
    /// tag, its libc and its machine.
    pub name_parts: Option<[String; 5]>,
    /// The majors of the runtimes that its files use.
    pub majors: BTreeSet<u32>,
    /// The GPUs that all its kernels run on, of NVIDIA's and of AMD's. `None` where it has no such kernels.
    pub gpus: Option<BTreeSet<u32>>,
    pub amd_gpus: Option<BTreeSet<String>>,
    pub hooks: BTreeSet<String>,
    /// The libraries that a wheel needs, and that nothing explains.
    pub outside: BTreeSet<String>,
    /// The libraries that the driver or a declared dependency supplies.
    pub supplied: BTreeSet<String>,
}

pub fn summarise(paths: &[PathBuf], config: &Config, progress: &Progress) -> Survey<Summary> {
    describe(paths, config, progress, |subject| Summary::of(subject).in_brief())
}

pub fn survey(paths: &[PathBuf], config: &Config, progress: &Progress) -> Survey<Stock> {
    describe(paths, config, progress, Stock::of)
}

fn describe<T>(
    paths: &[PathBuf],
    config: &Config,
    progress: &Progress,
    look: fn(DistView) -> T,
) -> Survey<T> {
    let reading = config.reading(Depth::Whole, &[], progress);
    let (mut inputs, mut matrix, mut unchecked) = (Vec::new(), Matrix::new(paths), Unchecked::default());
    for_each_distribution(paths, &reading, &mut unchecked, |distribution, is_due, _| {
        if !is_due {
            return matrix.add_skipped(distribution, config);
        }
        let graph = resolve(distribution, config);
        inputs.push(look(graph.input()));
        matrix.add(graph.input());
    });
    Survey { inputs, matrix, unchecked }
}

impl Stock {
    fn of(subject: DistView) -> Self {
        let (graph, package) = (subject.alone(), subject.package());
        let needs = graph.needs_of(subject.ids()).filter(|_| package.kind == PackageKind::Wheel);
        // A need with a path or of another CUDA is an error of its own, which no config should hide.
        let outside = needs.filter(|(file, need)| {
            matches!(need.resolution, Resolution::Unexplained)
                && !need.name.contains('/')
                && !graph.is_of_other_toolkit(*file, &need.name, None)
        });
        let supplied = (graph.needs.iter().flatten())
            .filter(|need| matches!(need.resolution, Resolution::Driver | Resolution::Dependency(_)));
        Self {
            supplied: supplied.map(|need| need.name.clone()).collect(),
            input: package.name.clone(),
            name_parts: name_parts(subject),
            majors: subject.files().flat_map(|(file, _)| intended_majors(graph, file)).collect(),
            hooks: hooks(subject),
            gpus: gpus(subject),
            amd_gpus: amd_gpus(subject),
            outside: outside.map(|(_, need)| need.name.clone()).collect(),
        }
    }
}

/// Where a file has linked another toolkit's runtime by mistake, its kernels tell which was meant.
fn intended_majors(graph: &DependencyGraph, file: FileId) -> BTreeSet<u32> {
    let linked = graph.runtime_majors(file);
    match graph.kernel_major(file) {
        Some(major) if !linked.is_empty() && !linked.contains(&major) => BTreeSet::from([major]),
        _ => linked,
    }
}

/// Each is a glob.
fn name_parts(subject: DistView) -> Option<[String; 5]> {
    let metadata = &subject.package().metadata;
    let (name, escape) = (metadata.file_name.as_ref()?, glob::Pattern::escape);
    let labels = Variant::of_label(name.version.split_once('+').unwrap_or_default().1).labels;
    let labels = labels.iter().map(|label| label.text.as_str()).chain(name.build_tag.as_deref());
    let (python, platform) = name.tags.rsplit_once('-')?;
    let libc = platform.split(|c: char| !c.is_alphabetic()).next()?;
    let machine = metadata.machines().into_iter().map(escape);
    Some([
        escape(&name.project) + "-",
        Vec::from_iter(labels.map(escape)).join("*"),
        format!("-{}", escape(python)),
        format!("-{libc}"),
        Vec::from_iter(machine.chain(name.variant_label.as_deref().map(escape))).join("*"),
    ])
}

/// Files that are built for single GPUs count only where there are no others.
fn gpus(subject: DistView) -> Option<BTreeSet<u32>> {
    let codes =
        subject.files().filter_map(|(_, file)| file.device_code()).filter(|code| code.may_have_kernels());
    let (specialised, general): (Vec<_>, Vec<_>) =
        codes.partition(|code| code.objects.is_some() && code.is_specialised());
    let common = general.into_iter().map(DeviceCode::wholly_served_gpus).reduce(|a, b| &a & &b);
    common.or_else(|| specialised.into_iter().map(DeviceCode::wholly_served_gpus).reduce(|a, b| &a | &b))
}

fn amd_gpus(subject: DistView) -> Option<BTreeSet<String>> {
    let codes = Vec::from_iter(subject.files().filter_map(|(_, file)| file.hip.as_deref()));
    let named = codes.iter().flat_map(|code| &code.ids).flat_map(AmdTarget::processors);
    let is_served = |name: &&String| {
        name.parse().is_ok_and(|gpu| codes.iter().all(|code| code.runs_on(&gpu) == Some(true)))
    };
    (!codes.is_empty()).then(|| BTreeSet::from_iter(named).into_iter().filter(is_served).cloned().collect())
}
