//! The pipeline of `doctor`: every distribution is checked among the others.

use std::cell::OnceCell;
use std::path::PathBuf;

use super::checker::Checker;
use super::driver;
use super::focus::Focus;
use super::image::{OpenImage, Target};
use super::imports::Diagnosis;
use super::result::{Examined, Report, ThisMachine};
use super::why::Explanation;
use crate::config::Config;
use crate::input::environment::{self, Environment, Frame, SearchPath};
use crate::input::{Kind, TargetSystem};
use crate::model::{Depth, Expectations, Progress};
use crate::neighbours::{InstalledDist, Neighbours, ResolvedEnv};
use crate::probe::{self, DriverState};
use crate::support::{ErrorKind, Unchecked};
use crate::table::Context;

/// `given` has the GPUs and the driver of the flags. With `symptoms`, only their causes are reported.
pub fn doctor(
    target: Target,
    config: &Config,
    given: &Expectations,
    symptoms: Option<&[Explanation]>,
    progress: &Progress,
) -> Report {
    let mut unchecked = Unchecked::default();

    let (paths, system) = (target.paths, &TargetSystem::host());
    let image = match OpenImage::of(target, config, given.cuda_driver) {
        Ok(image) => image,
        Err((name, error)) => {
            unchecked.refuse(&name, None, error);
            let doctor = Some(Examined { distributions: 0, machine: None, image: None });
            return Report { doctor, ..Checker::for_doctor(config, given).into_report(unchecked) };
        }
    };
    // `Neighbours::read` names what is wrong with a path.
    let on_host = match (&image, paths) {
        (None, [only]) => Environment::at(only, system).ok().flatten(),
        _ => None,
    };
    let environment = image.as_ref().map(|image| &image.environment).or(on_host.as_ref());
    if environment.is_none() {
        refuse_environments(paths, system, &mut unchecked);
    }
    let depth = if config.doctor_reads_all() {
        Depth::Whole
    } else if environment.is_some() || !given.describe().is_empty() {
        Depth::Targets
    } else {
        Depth::Tables
    };
    let reading = config.reading(depth, &[], progress);
    let inquiry = on_host.as_ref().map(|found| driver::inquire(found, config.probe.is_some()));
    let mut search_path = SearchPath::default();
    let all = match environment {
        Some(found) => {
            let packages;
            (packages, search_path) = environment::packages(found, Frame::Machine, &mut unchecked);
            let set = Neighbours::of(packages, &reading, &mut unchecked).installed(&mut unchecked);
            ResolvedEnv::on_system(set, found, &reading, config.external_by_flags(), &mut unchecked)
        }
        None => ResolvedEnv::of_wheels(
            Neighbours::read(paths, system, &reading, &mut unchecked).installed(&mut unchecked),
            config.external(),
        ),
    };
    let with_path = environment.map(|found| (found, &search_path));
    let mut diagnosis =
        Diagnosis::new(&all, with_path, given.names_nvidia() || image.is_some(), &mut unchecked);
    diagnosis.focus_on(symptoms.map(Focus));
    let driver = inquiry.map_or(DriverState::Absent, |thread| thread.join().expect("it does not panic"));
    let found = match &driver {
        DriverState::Works(hardware) if !hardware.gpus.is_empty() => Some(hardware),
        _ => None,
    };
    let gpus = Vec::from_iter(found.iter().flat_map(|found| &found.gpus).map(|(gpu, _)| *gpu));
    let mut expected = match &image {
        Some(image) => image.expectations(given),
        None => given.clone().or_on_amd(on_host.as_ref().and_then(|_| probe::amd_gpu(system))),
    };
    if let Some(found) = found {
        expected = expected.on_nvidia(gpus.clone(), found.driver);
    }
    let input = target.root.or(paths.first().map(|path| path.as_path())).unwrap_or("".as_ref());
    diagnosis.probe(on_host.as_ref(), &input.to_string_lossy(), config, &mut unchecked);
    let mut checker = Checker::for_doctor(config, &expected);
    for (id, distribution) in all.set().distributions() {
        let installed = InstalledDist { all: &all, id };
        let package = &distribution.package;
        if paths.contains(&package.location) && environment.is_none() && package.kind != Kind::Wheel {
            let reason = "it is no environment and no wheel; check loose files with `elfcheck PATH`";
            unchecked.refuse(&package.name, None, ErrorKind::NotAnInput.because(reason));
        } else if installed.files().next().is_some()
            || !installed.overwrites().is_empty()
            || diagnosis.imports.of_distribution(id).next().is_some()
            || distribution.lost_libraries().next().is_some()
            || (!distribution.non_elf.is_empty() && Some(id) != all.machine)
        {
            let (installed, imports) = (Some(installed), Some(&diagnosis.imports));
            let context = Context { installed, imports, ..Context::default() };
            checker.check(all.graph.view(id, &OnceCell::new()), context, &mut unchecked);
        }
    }
    if let Some(image) = &image {
        image.check(&mut checker, given, &mut unchecked);
    }
    if let Some(environment) = &on_host {
        driver::check(&driver, (environment, &all), &mut checker, given, &mut unchecked);
    }
    let settings = all.graph.loader.config.machine.as_ref();
    let machine = environment.zip(settings).map(|(environment, settings)| ThisMachine {
        environment: environment.name.clone(),
        interpreter: settings.program.as_ref().map(|path| format!("/{path}")),
        gpus: gpus.iter().map(|gpu| gpu.0).collect(),
        driver: found.map(|found| found.driver.to_string()),
        driver_fault: match &driver {
            DriverState::Fails(fault) => Some(fault.detail.clone()),
            DriverState::NotAsked(reason) => Some(reason.clone()),
            DriverState::Absent | DriverState::Works(_) => None,
        },
        library_path: settings.library_path.iter().map(|path| format!("/{path}")).collect(),
    });
    let distributions =
        all.set().distributions().filter(|(_, each)| each.package.kind != Kind::Folder).count();
    let mut report = checker.into_report(unchecked);
    diagnosis.complete(&mut report);
    report.doctor =
        Some(Examined { distributions, machine, image: image.as_ref().map(|image| image.account(&report)) });
    if found.is_some() && given.names_nvidia() {
        let advice = "this machine's GPUs and driver take the place of the flags; hide them with \
                      CUDA_VISIBLE_DEVICES=";
        report.notices.push(advice.into());
    }
    // The process ends soon, and frees the graph faster.
    drop(diagnosis);
    std::mem::forget(all);
    report
}

/// Beside other paths, an environment only supplies libraries, and what this machine lacks is not seen.
fn refuse_environments(paths: &[PathBuf], system: &TargetSystem, unchecked: &mut Unchecked) {
    for environment in paths.iter().filter_map(|path| Environment::at(path, system).ok()?) {
        let reason = "an environment is checked for this machine only when it is the one path; \
                      to try wheels in it, use `elfcheck WHEEL --with ENVIRONMENT`";
        unchecked.refuse(&environment.name, None, ErrorKind::NotAnInput.because(reason));
    }
}
