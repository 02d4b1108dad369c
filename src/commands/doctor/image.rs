//! The part of `doctor` that is about an image: opening it, the host's driver, and the repair as Dockerfile
//! lines.

use std::path::{Path, PathBuf};

use super::driver::has_gpu_packages;
use crate::engine::neighbours::ResolvedEnv;
use crate::lint::Checker;
use crate::lint::config::Config;
use crate::lint::table::Context;
use crate::lint::{ExaminedImage, Report};
use crate::read::image::{DriverCopy, Image, with_tag};
use crate::read::input::environment::Environment;
use crate::read::input::{Package, PackageKind, TargetSystem};
use crate::read::model::{Expectations, Level};
use crate::read::scan::cuda::Driver;
use crate::support::{ErrorKind, ReadError, Unchecked};

/// What `doctor` is asked about.
#[derive(Clone, Copy, Default)]
pub struct DoctorInput<'a> {
    pub paths: &'a [PathBuf],
    pub root: Option<&'a Path>,
    pub platform: Option<&'a str>,
    pub pid: Option<u32>,
    /// Modules, scripts and notebooks to judge too.
    pub imports: &'a [String],
    pub shows_optional_parts: bool,
}

impl DoctorInput<'_> {
    pub fn name(self) -> String {
        if let Some(pid) = self.pid {
            return format!("process {pid}");
        }
        let path = self.root.or(self.paths.first().map(PathBuf::as_path));
        path.map(|path| path.to_string_lossy().into()).unwrap_or_default()
    }

    /// What is read: an image without its tag, and all of an interpreter's environment.
    pub fn on_disk(self, system: &TargetSystem) -> Vec<PathBuf> {
        let mut places = Vec::from_iter(self.imports.iter().map(PathBuf::from).filter(|path| path.is_file()));
        for path in self.root.into_iter().chain(self.paths.iter().map(PathBuf::as_path)) {
            places.push(with_tag(path).0.into());
            if let Ok(Some(environment)) = Environment::at(path, system) {
                places.extend(environment.prefix.into_iter().chain(environment.sites));
            }
        }
        places
    }
}

pub struct OpenImage {
    /// As the user wrote it.
    name: String,
    image: Image,
    pub environment: Environment,
    copies: Vec<DriverCopy>,
    /// Each driver of a host that the image's compat package serves, with the package's own.
    forward_compat: Vec<(Driver, Driver)>,
}

impl OpenImage {
    /// `None` for a target on the host. An error comes with the name of the input.
    pub fn of(
        target: DoctorInput,
        config: &Config,
        given: &Expectations,
    ) -> Result<Option<Self>, (String, ReadError)> {
        let open = |path: &Path, inside: &[PathBuf]| {
            let name = path.to_string_lossy().into_owned();
            let open = || {
                if inside.len() > 1 {
                    bail!(NotAnInput, "name one image, and at most one environment in it");
                }
                let mut image =
                    Image::open(path, target.platform, &config.limits, config.doctor_reads_all())?;
                let mut environment =
                    image.environment(inside.first().map(PathBuf::as_path), &config.limits)?;
                image.system.at_start = image.start(given.names_nvidia());
                environment.system.at_start.clone_from(&image.system.at_start);
                let copies = image.driver_copies(&config.limits);
                let served = |host| Some((host, image.forward_compat(&copies, host, &config.limits)?));
                let forward_compat =
                    given.all_hosts().iter().filter_map(|host| served(host.driver?)).collect();
                Ok(Self { name: name.clone(), image, environment, copies, forward_compat })
            };
            open().map_err(|error| (name.clone(), error))
        };
        match (target.root, target.paths) {
            (Some(root), inside) => open(root, inside).map(Some),
            (None, [first, inside @ ..]) if Image::is_at(first) => open(first, inside).map(Some),
            (None, [first, ..]) if target.platform.is_some() => Err((
                first.to_string_lossy().into(),
                ErrorKind::NotAnInput.because("--platform is for an image"),
            )),
            // What is no environment there, such as a folder of wheels, is read as on the host.
            (None, [only]) => {
                Ok(Image::root_above(only).and_then(|(root, inside)| open(&root, &[inside]).ok()))
            }
            _ => Ok(None),
        }
    }

    /// With the driver that the image's libraries get.
    pub fn expectations(&self, given: &Expectations) -> Expectations {
        given.clone().with_each_driver(|host| {
            self.forward_compat.iter().find(|(served, _)| *served == host).map_or(host, |(_, own)| *own)
        })
    }

    pub(super) fn check(
        &self,
        all: &ResolvedEnv,
        checker: &mut Checker,
        given: &Expectations,
        unchecked: &mut Unchecked,
    ) {
        let package = Package::empty(&self.name, PackageKind::Folder, self.name.clone().into());
        let driver_requirements = &self.image.driver_requirements();
        let needed = all
            .set()
            .files()
            .filter(|(id, _)| !all.is_system_file(*id))
            .flat_map(|(_, file)| &file.elf.needed);
        // CUDA's runtime opens the driver by name.
        let opened = has_gpu_packages(all).then_some("libcuda.so.1");
        let missing_capabilities = &self.image.missing_capabilities(needed.map(String::as_str).chain(opened));
        let context = Context {
            driver_copies: &self.copies,
            driver_requirements,
            missing_capabilities,
            ..Context::default()
        };
        checker.check_last(package, given, context, unchecked);
    }

    /// Call this after the report has its repair.
    pub(super) fn account(&self, report: &Report) -> ExaminedImage {
        let is_error = |copy: &&DriverCopy| {
            let mut errors = report.findings.iter().filter(|finding| finding.level == Level::Error);
            errors.any(|finding| finding.input == self.name && Path::new(&finding.subject) == copy.folder)
        };
        ExaminedImage {
            input: self.name.clone(),
            platform: self.image.platform.clone(),
            other_environments: self.image.environments(Some(&self.environment)),
            forward_compat: self.forward_compat.first().map(|(_, own)| own.to_string()),
            dockerfile: self.image.dockerfile(
                &report.repair,
                &report.repair_variables,
                &Vec::from_iter(self.copies.iter().filter(is_error)),
            ),
        }
    }
}
