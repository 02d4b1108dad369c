//! What `doctor` examines: an environment of this machine or of a process, one in an image, or wheels.

use std::path::PathBuf;

use super::driver;
use super::image::{DoctorInput, OpenImage};
use crate::engine::gpu::JobSetting;
use crate::engine::neighbours::{Neighbours, ResolvedEnv};
use crate::lint::Checker;
use crate::lint::config::Config;
use crate::lint::table::Context;
use crate::lint::{Examined, Report, ThisMachine};
use crate::probe::{self, DriverState, RunningProcess};
use crate::read::input::environment::{self, Environment, PathBase, SearchPath, UserProgram};
use crate::read::input::{Package, PackageKind, TargetSystem};
use crate::read::model::{Depth, Distribution, DistributionId, Expectations, Progress};
use crate::support::{ErrorKind, ReadResult, Unchecked};

pub struct ExaminedSystem<'a> {
    paths: &'a [PathBuf],
    host: TargetSystem,
    pub image: Option<OpenImage>,
    pub on_host: Option<Environment>,
    pub process: Option<(u32, RunningProcess)>,
    pub programs: Vec<UserProgram>,
}

impl<'a> ExaminedSystem<'a> {
    /// `None` for an image or a process that cannot be opened.
    pub fn open(
        target: DoctorInput<'a>,
        config: &Config,
        given: &Expectations,
        unchecked: &mut Unchecked,
    ) -> Option<Self> {
        let (paths, host) = (target.paths, TargetSystem::host());
        let opened = OpenImage::of(target, config, given);
        let image = opened.map_err(|(name, error)| unchecked.refuse(&name, None, error)).ok()?;
        let process = target.pid.map(|pid| {
            let process = RunningProcess::open(pid)?;
            ReadResult::Ok((process.environment()?, (pid, process)))
        });
        let process =
            process.transpose().map_err(|error| unchecked.refuse(&target.name(), None, error)).ok()?;
        let (of_process, process) = process.unzip();
        // `Neighbours::read` names what is wrong with a path.
        let on_host = match (&image, paths) {
            (None, [only]) => Environment::at(only, &host).ok().flatten(),
            _ => of_process,
        };
        if image.is_none() && on_host.is_none() {
            refuse_environments(paths, &host, unchecked);
        }
        let mut system = Self { paths, host, image, on_host, process, programs: Vec::new() };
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
    pub fn programs_in(&self, all: &ResolvedEnv) -> Vec<(DistributionId, UserProgram)> {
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
        let forced = self.environment().and_then(|environment| probe::forced_amd_gpu(&environment.system));
        if let Some(image) = &self.image {
            return image.expectations(given).forced_to_amd(forced);
        }
        let expected = given
            .clone()
            .or_on_amd(self.on_host.as_ref().and_then(|_| probe::amd_gpu(&self.host)))
            .forced_to_amd(forced);
        match driver.hardware() {
            Some(found) => expected.on_nvidia(found.gpus.iter().map(|(gpu, _)| *gpu).collect(), found.driver),
            None => expected,
        }
    }

    /// `None` for wheels.
    pub fn job_setting<'s>(
        &'s self,
        (all, search_path): (&'s ResolvedEnv, &'s SearchPath),
        driver: &'s DriverState,
        expected: &Expectations,
        shows_optional_parts: bool,
    ) -> Option<JobSetting<'s>> {
        Some(JobSetting {
            all,
            environment: self.environment()?,
            search_path: &search_path.folders,
            hosts: expected.all_hosts(),
            driver: driver.hardware().map(|found| found.file.as_path()).filter(|file| file.is_absolute()),
            is_live: self.image.is_none(),
            is_started: self.process.is_some(),
            programs: &self.programs,
            shows_optional_parts,
        })
    }

    /// Runs the rules about the driver and the process. A config's hosts are in `named`, and do not excuse
    /// this machine's driver as those of the flags do.
    pub fn check(
        &self,
        driver: &DriverState,
        all: &ResolvedEnv,
        checker: &mut Checker,
        (given, named): (&Expectations, &Expectations),
        unchecked: &mut Unchecked,
    ) {
        if let Some(image) = &self.image {
            image.check(all, checker, named, unchecked);
        }
        if let Some(((pid, process), environment)) = self.process.as_ref().zip(self.on_host.as_ref()) {
            let package = Package::empty(&format!("process {pid}"), PackageKind::Folder, PathBuf::new());
            let mapping_faults = &probe::mapping_faults(process, environment, all);
            checker.check_last(package, given, Context { mapping_faults, ..Context::default() }, unchecked);
        }
        // A base image is worth checking for its driver alone, and a process for what it has mapped.
        if let Some(environment) = self.on_host.as_ref().filter(|_| self.process.is_none())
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
            process: self.process.as_ref().map(|(pid, _)| *pid),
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
        if self.environment().is_some()
            && report.imports.is_empty()
            && report.findings.is_empty()
            && report.gpu.is_empty()
        {
            let advice =
                "no import was judged, since no package has native code or needs any; --import names one";
            report.notices.push(advice.into());
        }
        let is_in_container = self.on_host.as_ref().is_some_and(|environment| !environment.system.is_host());
        if is_in_container && !report.repair.is_empty() {
            report
                .repair_notes
                .push("The process has its own root folder, so run these in its container.".into());
        }
        if found.is_some() && (!given.cuda_arch.is_empty() || given.cuda_driver.is_some()) {
            let advice = "this machine's GPUs and driver take the place of --cuda-arch and --cuda-driver; \
                          name other machines with --host";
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
