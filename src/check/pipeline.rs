//! The pipeline: inputs, facts, rules, findings.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use super::checker::Checker;
use super::matrix::Matrix;
use super::plan;
use super::resolve::Resolved;
use super::result::Report;
use crate::config::Config;
use crate::input::TargetSystem;
use crate::model::{Depth, Progress, Reading, for_each_distribution};
use crate::neighbours::Neighbours;
use crate::probe::Prober;
use crate::release::Difference;
use crate::resolve::DistView;
use crate::support::{ErrorKind, Unchecked};
use crate::table::Context;

pub fn check(paths: &[PathBuf], config: &Config, progress: &Progress) -> Report {
    check_against(paths, config, progress, &mut |_| Vec::new())
}

/// `compare` sees each input, and says how it differs from an earlier one.
pub(super) fn check_against(
    paths: &[PathBuf],
    config: &Config,
    progress: &Progress,
    compare: &mut dyn FnMut(DistView) -> Vec<Difference>,
) -> Report {
    let mut unchecked = Unchecked::default();
    let mut checker = Checker::new(config);
    let mut prober = config.probe.as_ref().map(|settings| Prober::new(settings, &config.limits));
    let mut probes = Vec::new();
    let sought = config.sought_symbols();
    let reading = config.reading(Depth::Whole, &sought, progress);
    let neighbours = neighbours(config, &reading, &mut unchecked);
    let (mut beside, mut matrix, mut refused_tags) = (BTreeSet::new(), Matrix::new(paths), BTreeSet::new());
    for_each_distribution(paths, &reading, &mut unchecked, |distribution, is_due, unchecked| {
        if !is_due {
            return matrix.add_skipped(distribution, config);
        }
        refused_tags.extend(distribution.package.metadata.refused_by_pypi().map(String::from));
        let resolved = Resolved::new(distribution, neighbours.as_ref(), config, unchecked);
        let ((subject, installed), earlier) = (resolved.input(), checker.findings().len());
        let cuda_major =
            |file: &str| Some(config.settings(&subject.package().name, Some(file)).expect.cuda_major?.major);
        let probed =
            prober.as_mut().map(|prober| prober.probe(subject, &cuda_major, unchecked)).unwrap_or_default();
        beside.extend(installed.iter().flat_map(|own| own.others()).map(|other| other.package.label()));
        let context =
            Context { installed, probes: &probed, differences: &compare(subject), ..Context::default() };
        checker.check(subject, &OnceCell::new(), context, unchecked);
        probes.extend(probed);
        plan::advise(subject, &mut checker.findings()[earlier..], config);
        matrix.add(subject);
    });
    matrix.check(&mut checker, config, &mut unchecked);
    if let Some(prober) = prober {
        prober.finish(paths, &mut unchecked);
    }
    let mut report = Report { probes, neighbours: beside, refused_tags, ..checker.into_report(unchecked) };
    if report.checked.is_empty() && report.unchecked.unreadable.is_empty() {
        refuse_idle_expectations(&mut report.unchecked, config);
    }
    report
}

/// What `--with` names, read once for all inputs.
pub fn neighbours(config: &Config, reading: &Reading, unchecked: &mut Unchecked) -> Option<Neighbours> {
    let reading = Reading { depth: Depth::Tables, ..*reading };
    (!config.with.is_empty())
        .then(|| Neighbours::read(&config.with, &TargetSystem::host(), &reading, unchecked))
}

/// An expectation must not pass because every input was skipped.
fn refuse_idle_expectations(unchecked: &mut Unchecked, config: &Config) {
    let whole = unchecked.skipped.iter().filter(|note| note.file.is_none());
    for input in whole.map(|note| note.input.clone()).collect::<Vec<_>>() {
        let layers = config.layers.all.iter().filter(|layer| layer.applies_within(&input));
        let expectations: Vec<_> = layers.flat_map(|layer| layer.expect.describe()).collect();
        if !expectations.is_empty() {
            let reason = format!(
                "every input was skipped, so nothing was checked against {}",
                expectations.join(", ")
            );
            unchecked.refuse(&input, None, ErrorKind::NothingToCheck.because(reason));
        }
    }
}
