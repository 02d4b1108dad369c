//! The table that starts a summary of several wheels.

use super::page::PageSection;
use super::summary::megabytes;
use crate::commands::Matrix;
use crate::read::model::texts;
use crate::release::{Aspect, Build, RunsOn, Support};
use crate::support::{counted, first_few, runs, sentence};

const MARK: &str = "(!)";

/// `None` for fewer than two wheels.
pub fn matrix(matrix: &Matrix) -> Option<PageSection> {
    let header = ["Wheel", "Python", "Machine", "CUDA", "torch", "GPUs", "Driver", "Download MB"];
    let mut section = PageSection::new("", &header);
    let oddities = matrix.oddities();
    let mut rest = &oddities[..];
    for (place, build) in matrix.builds.iter().enumerate() {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|oddity| oddity.build == place));
        let cell = |text: String, aspects: &[Aspect]| {
            let text = if text.is_empty() { "none".into() } else { text };
            if own.iter().any(|oddity| aspects.contains(&oddity.aspect)) {
                format!("{text} {MARK}")
            } else {
                text
            }
        };
        section.row([
            &cell(build.release(), &[Aspect::Module, Aspect::Library]),
            &build.python(),
            &build.platform(),
            &cell(toolkits(build), &[Aspect::BackEnd, Aspect::Runtime]),
            &cell(torch(build), &[Aspect::TorchAbi, Aspect::TorchRelease]),
            &cell(gpus(&build.runs_on), &[Aspect::Gpu]),
            build.needs.driver.as_ref().map_or("none", |floor| &floor.version),
            &build.compressed_size.map(megabytes).unwrap_or_default(),
        ]);
        section.notes.extend(
            own.iter().map(|oddity| format!("{MARK} In {}, {}", build.release(), sentence(&oddity.text))),
        );
    }
    (section.rows.len() > 1).then_some(section)
}

fn toolkits(build: &Build) -> String {
    let rocm =
        (!build.needs.rocm.is_empty()).then(|| format!("ROCm {}", texts(&build.needs.rocm).join(", ")));
    let cuda = texts(build.needs.runtimes.keys()).join(", ");
    Vec::from_iter(Some(cuda).filter(|text| !text.is_empty()).into_iter().chain(rocm)).join("; ")
}

fn torch(build: &Build) -> String {
    let known = build.needs.torch_range.as_ref().and_then(|range| range.known.as_ref());
    let words = known.map(|(_, words)| words.clone()).or(build.needs.torch.clone());
    let words = words.or(build.needs.torch_range.as_ref().map(|_| "not known".into()));
    words
        .unwrap_or_default()
        .replace("torch ", "")
        .trim_start_matches("torch")
        .trim_start_matches("==")
        .into()
}

/// Such as `sm_75 to sm_90; sm_100 to sm_120 by PTX`.
fn gpus(runs_on: &RunsOn) -> String {
    let names = Vec::from_iter(runs_on.nvidia.iter().map(|each| format!("sm_{}", each.gpu)));
    let with = |support: Support| {
        let marked =
            names.iter().zip(&runs_on.nvidia).map(|(name, each)| (name.as_str(), each.support == support));
        let end = if support == Support::Native { String::new() } else { format!(" {}", support.word()) };
        Some(runs(marked)).filter(|text| !text.is_empty()).map(|text| text + &end)
    };
    let amd = match runs_on.amd.len() {
        0 => None,
        count @ 1..=3 => Some(first_few(&Vec::from_iter(&runs_on.amd), count)),
        count => Some(counted(count, "AMD target")),
    };
    let unknown = (!runs_on.unknown_files.is_empty()).then(|| "not known".into());
    let nvidia = [Support::Native, Support::Ptx, Support::Partly].into_iter().filter_map(with);
    Vec::from_iter(nvidia.chain(amd).chain(unknown)).join("; ")
}
