//! The pipeline of `doctor`: every distribution is checked among the others.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;

use super::diagnosis::{plan_imports, try_for_real, verdicts};
use super::driver;
use super::examined::ExaminedSystem;
use super::focus::Focus;
use super::gpu_use::{GpuJobs, host_verdicts};
use super::image::DoctorInput;
use super::repair::{add_repair, vet_remedies};
use crate::commands::why::Explanation;
use crate::engine::gpu;
use crate::engine::imports::{Imports, Inquiry};
use crate::engine::neighbours::{InstalledDist, ResolvedEnv};
use crate::engine::repair::{Repairer, overridden};
use crate::lint::Checker;
use crate::lint::config::Config;
use crate::lint::table::Context;
use crate::lint::{Examined, Report};
use crate::probe::DriverState;
use crate::read::input::PackageKind;
use crate::read::model::{Expectations, Level, Progress};
use crate::support::{ErrorKind, Unchecked};

/// `given` has the GPUs and the driver of the flags. With `symptoms`, only their causes are reported.
pub fn doctor(
    target: DoctorInput,
    config: &Config,
    given: &Expectations,
    symptoms: Option<&[Explanation]>,
    progress: &Progress,
) -> Report {
    let mut unchecked = Unchecked::default();
    let named = &config.with_its_hosts(given);
    let Some(system) = ExaminedSystem::open(target, config, named, &mut unchecked) else {
        let doctor = Some(Examined { distributions: 0, machine: None, image: None });
        return Report { doctor, ..Checker::for_doctor(config, given).into_report(unchecked) };
    };

    let inquiry = system
        .on_host
        .as_ref()
        .map(|environment| driver::inquire(environment, config.probe.is_some(), target.pid.is_some()));

    let (all, search_path) = system.read(config, named, progress, &mut unchecked);

    let with_path = system.environment().map(|environment| (environment, &search_path));
    let asked = Inquiry {
        has_driver: named.names_nvidia() || system.on_host.is_none(),
        programs: &system.programs_in(&all),
        overridden: &|| system.environment().map(overridden).unwrap_or_default(),
        shows_optional_parts: target.shows_optional_parts || symptoms.is_some(),
    };
    let mut imports = plan_imports(&all, with_path, &asked);
    unchecked.absorb(std::mem::take(&mut imports.unchecked));

    let driver = inquiry.map_or(DriverState::Absent, |thread| thread.join().expect("it does not panic"));
    let expected = system.expectations(named, &driver);

    let setting = system.job_setting((&all, &search_path), &driver, &expected, asked.shows_optional_parts);
    let frameworks = setting.map(|setting| gpu::judge(&setting, &mut imports)).unwrap_or_default();

    let repairer = system.environment().map(|environment| Repairer::new(&all, environment, &imports));
    vet_remedies(&mut imports, repairer.as_ref());

    let mut jobs = GpuJobs::of(frameworks);
    let has_gpu = driver.hardware().is_some();
    if let Err(reason) =
        try_for_real(&mut imports, has_gpu.then_some(&mut jobs), system.on_host.as_ref(), config)
    {
        unchecked.refuse(&target.name(), None, ErrorKind::CannotProbe.because(reason));
    }

    let (mut checker, imports) = (Checker::for_doctor(config, &expected), OnceCell::from(imports));
    let loose_paths = if system.environment().is_some() { &[] } else { target.paths };
    check_distributions(&all, &imports, loose_paths, &mut checker, &mut unchecked);
    system.check(&driver, &all, &mut checker, (given, named), &mut unchecked);

    let (mut report, imports) =
        (checker.into_report(unchecked), imports.into_inner().expect("it was filled"));
    report.imports = verdicts(&all, &imports, system.environment());
    if let Some(symptoms) = symptoms {
        narrow(&mut report, Focus(symptoms), &imports);
    } else {
        report.gpu = jobs.verdicts(&all, &imports, &report, expected.names_nvidia());
        report.hosts = host_verdicts(&report, &expected);
    }

    if let Some(repairer) = repairer {
        // A user who shows a symptom has met the fault, so one that is only a warning is repaired too.
        add_repair(
            &mut report,
            &imports,
            &repairer,
            if symptoms.is_some() { Level::Warning } else { Level::Error },
        );
    }

    system.describe(&mut report, &all, &driver, given);

    // The process ends soon, and frees the graph faster.
    std::mem::forget((all, imports));
    report
}

/// `loose_paths` are those that were given outside any environment.
fn check_distributions(
    all: &ResolvedEnv,
    imports: &OnceCell<Imports>,
    loose_paths: &[PathBuf],
    checker: &mut Checker,
    unchecked: &mut Unchecked,
) {
    for (id, distribution) in all.set().distributions() {
        let (installed, package) = (InstalledDist { all, id }, &distribution.package);
        let is_judged = |imports: &Imports| {
            imports.of_distribution(id).next().is_some() || imports.faults_of(id).next().is_some()
        };
        if loose_paths.contains(&package.location) && package.kind != PackageKind::Wheel {
            let reason = "it is no environment and no wheel; check loose files with `elfcheck PATH`";
            unchecked.refuse(&package.name, None, ErrorKind::NotAnInput.because(reason));
        } else if installed.files().next().is_some()
            || !installed.overwrites().is_empty()
            || imports.get().is_some_and(is_judged)
            || (!distribution.non_elf.is_empty() && Some(id) != all.machine)
        {
            let context = Context { installed: Some(installed), ..Context::default() };
            checker.check(all.graph.view(id, &OnceCell::new()), imports, context, unchecked);
        }
    }
}

fn narrow(report: &mut Report, focus: Focus, imports: &Imports) {
    report.findings.retain(|finding| focus.has(finding, &imports.faults));
    let affected =
        HashSet::<_>::from_iter(report.findings.iter().flat_map(|finding| &finding.effect.imports));
    report.imports.retain(|import| affected.contains(&import.module));
}
