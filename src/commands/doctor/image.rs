//! The part of `doctor` that is about an image: opening it, the host's driver, and the repair as Dockerfile
//! lines.

use std::path::{Path, PathBuf};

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
    /// Modules, scripts and notebooks to judge too.
    pub imports: &'a [String],
    pub shows_optional_parts: bool,
}

impl DoctorInput<'_> {
    pub fn name(self) -> String {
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
    /// The driver of the image's compat package, where that serves the host's.
    forward_compat: Option<Driver>,
}

impl OpenImage {
    /// `None` for a target on the host. An error comes with the name of the input.
    pub fn of(
        target: DoctorInput,
        config: &Config,
        host: Option<Driver>,
    ) -> Result<Option<Self>, (String, ReadError)> {
        let open = |path: &Path, inside: &[PathBuf]| {
            let name = path.to_string_lossy().into_owned();
            let open = || {
                if inside.len() > 1 {
                    bail!(NotAnInput, "name one image, and at most one environment in it");
                }
                let mut image =
                    Image::open(path, target.platform, &config.limits, config.doctor_reads_all())?;
                let environment = image.environment(inside.first().map(PathBuf::as_path), &config.limits)?;
                let copies = image.driver_copies(&config.limits);
                let forward_compat =
                    host.and_then(|host| image.forward_compat(&copies, host, &config.limits));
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
        Expectations { cuda_driver: self.forward_compat.or(given.cuda_driver), ..given.clone() }
    }

    pub(super) fn check(&self, checker: &mut Checker, given: &Expectations, unchecked: &mut Unchecked) {
        let package = Package::empty(&self.name, PackageKind::Folder, self.name.clone().into());
        let driver_requirements = &self.image.driver_requirements();
        let context = Context { driver_copies: &self.copies, driver_requirements, ..Context::default() };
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
            forward_compat: self.forward_compat.map(|driver| driver.to_string()),
            dockerfile: self
                .image
                .dockerfile(&report.repair, &Vec::from_iter(self.copies.iter().filter(is_error))),
        }
    }
}
