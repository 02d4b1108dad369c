//! The plain check: each input is installed virtually, probed on request, and held to the rules.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use super::matrix::Matrix;
use crate::engine::neighbours::Neighbours;
use crate::engine::resolve::DistView;
use crate::fix::choice;
use crate::lint::Checker;
use crate::lint::Report;
use crate::lint::config::Config;
use crate::lint::table::Context;
use crate::lint::{Resolved, resolve};
use crate::probe::{Probed, Prober};
use crate::read::input::{PackageKind, TargetSystem};
use crate::read::model::{Depth, Distribution, Progress, Reading, for_each_distribution};
use crate::release::Difference;
use crate::support::{ErrorKind, Unchecked};

pub fn check(paths: &[PathBuf], config: &Config, progress: &Progress) -> Report {
    check_against(paths, true, config, progress, &mut |_| Vec::new())
}

/// `compare` sees each input, and says how it differs from an earlier one.
pub(super) fn check_against(
    paths: &[PathBuf],
    joins_files: bool,
    config: &Config,
    progress: &Progress,
    compare: &mut dyn FnMut(DistView) -> Vec<Difference>,
) -> Report {
    let (mut unchecked, sought) = (Unchecked::default(), config.sought_symbols());
    let reading = Reading { joins_files, ..config.reading(Depth::Whole, &sought, progress) };
    let mut run = CheckRun::new(paths, config, neighbours(config, &reading, &mut unchecked));

    for_each_distribution(paths, &reading, &mut unchecked, |distribution, is_due, unchecked| {
        if is_due {
            run.check_input(distribution, compare, unchecked);
        } else {
            run.check_skipped(distribution, unchecked);
        }
    });

    run.matrix.check(&mut run.checker, config, &mut unchecked);

    run.into_report(paths, unchecked)
}

/// What a check keeps from one input to the next.
struct CheckRun<'a> {
    config: &'a Config,
    neighbours: Option<Neighbours>,
    checker: Checker<'a>,
    prober: Option<Prober<'a>>,
    probes: Vec<Probed>,
    matrix: Matrix,
    used_neighbours: BTreeSet<String>,
    refused_tags: BTreeSet<String>,
    is_all_skipped: bool,
}

impl<'a> CheckRun<'a> {
    fn new(paths: &[PathBuf], config: &'a Config, neighbours: Option<Neighbours>) -> Self {
        Self {
            config,
            neighbours,
            checker: Checker::new(config),
            prober: config.probe.as_ref().map(|settings| Prober::new(settings, &config.limits)),
            probes: Vec::new(),
            matrix: Matrix::new(paths),
            used_neighbours: BTreeSet::new(),
            refused_tags: BTreeSet::new(),
            is_all_skipped: true,
        }
    }

    fn check_input(
        &mut self,
        mut distribution: Distribution,
        compare: &mut dyn FnMut(DistView) -> Vec<Difference>,
        unchecked: &mut Unchecked,
    ) {
        // The probe loads the files where they are.
        let changed_by_cmake =
            if self.prober.is_none() { distribution.install_by_cmake(unchecked) } else { BTreeSet::new() };
        let resolved = Resolved::new(distribution, self.neighbours.as_ref(), self.config, unchecked);
        let (subject, installed) = resolved.input();

        let probes = self.probe(subject, unchecked);

        let differences = compare(subject);

        let first_finding = self.checker.findings().len();
        let config = self.config;
        let is_only_excluded =
            |file: &str, library: &str| config.is_only_excluded(&subject.package().name, file, library);
        let context = Context {
            installed,
            probes: &probes,
            differences: &differences,
            is_only_excluded: Some(&is_only_excluded),
            ..Context::default()
        };
        self.checker.check(subject, &OnceCell::new(), context, unchecked);

        let findings = &mut self.checker.findings()[first_finding..];
        // CMake would refuse to install an edited file.
        for finding in findings
            .iter_mut()
            .filter(|each| each.file.as_ref().is_some_and(|file| changed_by_cmake.contains(file)))
        {
            finding.fix = None;
        }
        choice::advise(subject, findings, self.config);

        self.is_all_skipped = false;
        self.probes.extend(probes);
        self.matrix.add(subject);
        self.refused_tags.extend(subject.package().metadata.refused_by_pypi().map(String::from));
        let others = installed.iter().flat_map(|own| own.others());
        self.used_neighbours.extend(others.map(|other| other.package.label()));
    }

    fn check_skipped(&mut self, distribution: Distribution, unchecked: &mut Unchecked) {
        let package = &distribution.package;
        if package.kind != PackageKind::Wheel
            || !self.config.settings(&package.name, None).expect.is_about_members()
        {
            return self.matrix.add_skipped(distribution, self.config);
        }
        let graph = resolve(distribution, self.config);
        self.checker.check_members(graph.input(), unchecked);
        if !graph.input().package().metadata.machines().is_empty() {
            self.matrix.add(graph.input());
        }
    }

    fn probe(&mut self, subject: DistView, unchecked: &mut Unchecked) -> Vec<Probed> {
        let Some(prober) = &mut self.prober else { return Vec::new() };
        let cuda_major = |file: &str| {
            Some(self.config.settings(&subject.package().name, Some(file)).expect.cuda_major?.major)
        };
        prober.probe(subject, &cuda_major, unchecked)
    }

    fn into_report(self, paths: &[PathBuf], mut unchecked: Unchecked) -> Report {
        if let Some(prober) = self.prober {
            prober.finish(paths, &mut unchecked);
        }
        let mut report = Report {
            probes: self.probes,
            neighbours: self.used_neighbours,
            refused_tags: self.refused_tags,
            ..self.checker.into_report(unchecked)
        };
        if self.is_all_skipped && report.unchecked.unreadable.is_empty() {
            refuse_idle_expectations(&mut report.unchecked, self.config);
        }
        report
    }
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
        let expectations: Vec<_> = layers.flat_map(|layer| layer.expect.about_files().describe()).collect();
        if !expectations.is_empty() {
            let reason = format!(
                "every input was skipped, so nothing was checked against {}",
                expectations.join(", ")
            );
            unchecked.refuse(&input, None, ErrorKind::NothingToCheck.because(reason));
        }
    }
}
