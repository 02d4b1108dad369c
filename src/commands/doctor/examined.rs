//! What `doctor` examines: an environment of this machine, one in an image, or wheels.

use std::path::PathBuf;

use super::driver;
use super::image::{DoctorInput, OpenImage};
use crate::engine::neighbours::{Neighbours, ResolvedEnv};
use crate::lint::Checker;
use crate::lint::config::Config;
use crate::lint::{Examined, Report, ThisMachine};
use crate::probe::{self, DriverState};
use crate::read::input::environment::{self, Environment, PathBase, SearchPath, UserProgram};
use crate::read::input::{PackageKind, TargetSystem};
use crate::read::model::{Depth, Distribution, DistributionId, Expectations, Progress};
use crate::support::{ErrorKind, ReadResult, Unchecked};

pub struct ExaminedSystem<'a> {
    paths: &'a [PathBuf],
    host: TargetSystem,
    pub image: Option<OpenImage>,
    pub on_host: Option<Environment>,
    programs: Vec<UserProgram>,
}

impl<'a> ExaminedSystem<'a> {
    /// `None` for an image that cannot be opened.
    pub fn open(
        target: DoctorInput<'a>,
        config: &Config,
        given: &Expectations,
        unchecked: &mut Unchecked,
    ) -> Option<Self> {
        let (paths, host) = (target.paths, TargetSystem::host());
        let opened = OpenImage::of(target, config, given.cuda_driver);
        let image = opened.map_err(|(name, error)| unchecked.refuse(&name, None, error)).ok()?;
        // `Neighbours::read` names what is wrong with a path.
        let on_host = match (&image, paths) {
            (None, [only]) => Environment::at(only, &host).ok().flatten(),
            _ => None,
        };
        if image.is_none() && on_host.is_none() {
            refuse_environments(paths, &host, unchecked);
        }
        let mut system = Self { paths, host, image, on_host, programs: Vec::new() };
        for name in target.imports {
            system.add_program(name).unwrap_or_else(|error| unchecked.refuse(name, None, error));
        }
        Some(system)
    }

    fn add_program(&mut self, name: &str) -> ReadResult<()> {
        let Some(environment) =
            self.image.as_mut().map(|image| &mut image.environment).or(self.on_host.as_mut())
        else {
            bail!(NotAnInput, "--import needs an environment or an image");
        };
        let program = UserProgram::named(name, &environment.system)?;
        environment.script_folders.extend(program.folder.clone());
        self.programs.push(program);
        Ok(())
    }

    /// What `--import` names, each with its distribution.
    pub fn programs(&self, all: &ResolvedEnv) -> Vec<(DistributionId, UserProgram)> {
        let with_id = |program: &UserProgram| {
            let is_it = |each: &Distribution| {
                each.package.entries.first().is_some_and(|first| first.installed == program.entry.installed)
            };
            Some((all.set().distributions().find(|(_, each)| is_it(each))?.0, program.clone()))
        };
        self.programs.iter().filter_map(with_id).collect()
    }

    /// `None` for wheels.
    pub fn environment(&self) -> Option<&Environment> {
        self.image.as_ref().map(|image| &image.environment).or(self.on_host.as_ref())
    }

    pub fn read(
        &self,
        config: &Config,
        given: &Expectations,
        progress: &Progress,
        unchecked: &mut Unchecked,
    ) -> (ResolvedEnv, SearchPath) {
        let depth = if config.doctor_reads_all() {
            Depth::Whole
        } else if self.environment().is_some() || !given.describe().is_empty() {
            Depth::Targets
        } else {
            Depth::Tables
        };
        let reading = config.reading(depth, &[], progress);
        let Some(environment) = self.environment() else {
            let set = Neighbours::read(self.paths, &self.host, &reading, unchecked).installed(unchecked);
            return (ResolvedEnv::of_wheels(set, config.external()), SearchPath::default());
        };
        let (mut packages, search_path) = environment::packages(environment, PathBase::Machine, unchecked);
        packages.extend(self.programs.iter().map(UserProgram::package));
        let set = Neighbours::of(packages, &reading, unchecked).installed(unchecked);
        (
            ResolvedEnv::on_system(set, environment, &reading, config.external_by_flags(), unchecked),
            search_path,
        )
    }

    /// This machine's GPUs take the place of the flags.
    pub fn expectations(&self, given: &Expectations, driver: &DriverState) -> Expectations {
        if let Some(image) = &self.image {
            return image.expectations(given);
        }
        let expected =
            given.clone().or_on_amd(self.on_host.as_ref().and_then(|_| probe::amd_gpu(&self.host)));
        match driver.hardware() {
            Some(found) => expected.on_nvidia(found.gpus.iter().map(|(gpu, _)| *gpu).collect(), found.driver),
            None => expected,
        }
    }

    /// Runs the rules about the driver.
    pub fn check(
        &self,
        driver: &DriverState,
        all: &ResolvedEnv,
        checker: &mut Checker,
        given: &Expectations,
        unchecked: &mut Unchecked,
    ) {
        if let Some(image) = &self.image {
            image.check(checker, given, unchecked);
        }
        // A base image is worth checking for its driver alone.
        if let Some(environment) = &self.on_host
            && all.set().distributions().all(|(id, _)| Some(id) == all.machine)
        {
            unchecked.refuse(
                &environment.name,
                None,
                ErrorKind::NothingToCheck.because("no package is installed there"),
            );
        }
        if let Some(environment) = &self.on_host {
            driver::check(driver, (environment, all), checker, given, unchecked);
        }
    }

    /// Call this after the report has its repair.
    pub fn describe(
        &self,
        report: &mut Report,
        all: &ResolvedEnv,
        driver: &DriverState,
        given: &Expectations,
    ) {
        let (found, settings) = (driver.hardware(), all.graph.loader.config.machine.as_ref());
        let machine = self.environment().zip(settings).map(|(environment, settings)| ThisMachine {
            environment: environment.name.clone(),
            interpreter: settings.program.as_ref().map(|path| format!("/{path}")),
            gpus: found.iter().flat_map(|found| &found.gpus).map(|(gpu, _)| gpu.0).collect(),
            driver: found.map(|found| found.driver.to_string()),
            driver_fault: match driver {
                DriverState::Fails(fault) => Some(fault.detail.clone()),
                DriverState::NotAsked(reason) => Some(reason.clone()),
                DriverState::Absent | DriverState::Works(_) => None,
            },
            library_path: settings.library_path.iter().map(|path| format!("/{path}")).collect(),
        });
        let distributions =
            all.set().distributions().filter(|(_, each)| each.package.kind != PackageKind::Folder).count();
        let image = self.image.as_ref().map(|image| image.account(report));
        report.doctor = Some(Examined { distributions, machine, image });
        if self.environment().is_some() && report.imports.is_empty() && report.findings.is_empty() {
            let advice =
                "no import was judged, since no package has native code or needs any; --import names one";
            report.notices.push(advice.into());
        }
        if found.is_some() && given.names_nvidia() {
            let advice = "this machine's GPUs and driver take the place of the flags; hide them with \
                          CUDA_VISIBLE_DEVICES=";
            report.notices.push(advice.into());
        }
    }
}

/// Beside other paths, an environment only supplies libraries, and what this machine lacks is not seen.
fn refuse_environments(paths: &[PathBuf], system: &TargetSystem, unchecked: &mut Unchecked) {
    for environment in paths.iter().filter_map(|path| Environment::at(path, system).ok()?) {
        let reason = "an environment is checked for this machine only when it is the one path; \
                      to try wheels in it, use `elfcheck WHEEL --with ENVIRONMENT`";
        unchecked.refuse(&environment.name, None, ErrorKind::NotAnInput.because(reason));
    }
}
