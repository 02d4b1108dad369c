//! Looks for one thing that a package compiles with, as the package would, and says what repairs its lack.

use std::path::{Path, PathBuf};

use super::places::PlaceFinder;
use super::release;
use crate::engine::imports::{Fault, FaultKind, MisfitKind, Remedy, require};
use crate::read::input::{Files, installed_path};
use crate::read::model::DistributionId;
use crate::read::package_data::{CompilerNeed, CompilesFor, Only, PlaceStart, SearchPlace, Started};
use crate::read::requirements::Requirement;
use crate::read::scan::cuda::{Gpu, GpuHost, Version};

pub struct ToolSearch<'a> {
    pub places: PlaceFinder<'a>,
    pub need: &'static CompilerNeed,
    /// The distribution that has the need.
    pub owner: DistributionId,
}

/// What a search comes to.
pub struct Searched {
    pub found: Option<PathBuf>,
    /// Every path that was tried in vain.
    tried: Vec<PathBuf>,
    /// The variable that ended the search, with its value.
    decided_by: Option<(String, String)>,
}

impl ToolSearch<'_> {
    fn files(&self) -> &Files {
        &self.places.setting.system().files
    }

    fn will_do(&self, path: &Path) -> bool {
        if self.need.program.is_some() {
            self.files().is_executable(path)
        } else {
            self.files().is_file(path)
        }
    }

    /// A variable that stands for a program may have just its name.
    fn paths(&self, place: &SearchPlace) -> Vec<PathBuf> {
        let named =
            place.variable().filter(|_| place.rest.is_empty()).and_then(|name| self.places.value(name));
        let (Some(value), Some(started)) = (named, self.need.program) else {
            return self.places.paths(place);
        };
        let program = if started == Started::ByShell {
            value.split_whitespace().next().unwrap_or_default()
        } else {
            &value
        };
        match program.contains('/') {
            true => vec![self.places.setting.system().locate(program)],
            false => self.places.program_folders().iter().map(|folder| folder.join(program)).collect(),
        }
    }

    fn first_of<'p>(&self, places: impl IntoIterator<Item = &'p SearchPlace>) -> Option<PathBuf> {
        places.into_iter().flat_map(|place| self.paths(place)).find(|path| self.will_do(path))
    }

    pub fn run(&self) -> Searched {
        let mut tried = Vec::new();
        for place in &self.need.places {
            let deciding =
                place.variable().filter(|name| self.need.decided_by.iter().any(|each| each == name));
            let decided_by = deciding.and_then(|name| Some((name.to_string(), self.places.value(name)?)));
            let found = self.first_of([place]);
            tried.extend(self.paths(place).into_iter().filter(|_| found.is_none()));
            if found.is_some() || decided_by.is_some() {
                return Searched { found, tried, decided_by };
            }
        }
        Searched { found: None, tried, decided_by: None }
    }

    /// `hosts` are those whose GPUs it serves.
    pub fn fault(&self, searched: &Searched, hosts: &[&GpuHost]) -> Option<Fault> {
        let fault = match &searched.found {
            Some(path) => self.misfit(path, hosts)?,
            None if self.need.only == Some(Only::IfFound) => return None,
            None => self.absence(searched),
        };
        Some(Fault {
            wanted: Some(self.need.what.clone()),
            advice: self.need.advice.as_ref().map(|text| self.places.filled(text)),
            ..fault
        })
    }

    fn absence(&self, searched: &Searched) -> Fault {
        let fault = Fault {
            names: [self.need.what.clone()].into(),
            ..Fault::new(FaultKind::ToolMissing, self.owner)
        };
        if let Some(path) = searched.tried.iter().find(|path| self.files().is_file(path)) {
            let path = Some(path.display().to_string());
            return Fault { kind: FaultKind::ToolNotExecutable, path, ..fault };
        }
        let remedies = match &searched.decided_by {
            Some((variable, _)) => self.redirect(variable),
            None => {
                Vec::from_iter(self.restore().or_else(|| self.lead_elsewhere()).or_else(|| self.install()))
            }
        };
        Fault { variable: searched.decided_by.clone(), remedies, ..fault }
    }

    /// Where the file is the package's own.
    fn restore(&self) -> Option<Remedy> {
        let entries = &self.places.setting.all.set()[self.owner].package.entries;
        let top = |path: &str| path.split('/').next().map(String::from);
        let mut in_packages = self.need.places.iter().filter(|place| place.start == PlaceStart::SearchPath);
        let is_own =
            in_packages.any(|place| entries.iter().any(|entry| top(&entry.path) == top(&place.rest)));
        is_own.then_some(Remedy::Reinstall(self.owner))
    }

    /// The value by which a variable leads to a file.
    fn pointing(&self, variable: &str, path: &Path) -> Option<Remedy> {
        let place = self.need.places.iter().find(|place| place.variable() == Some(variable))?;
        let value = path.ancestors().nth(Path::new(&place.rest).components().count())?;
        Some(Remedy::set(variable, value.display().to_string()))
    }

    fn lead_elsewhere(&self) -> Option<Remedy> {
        let elsewhere = self.need.elsewhere.as_ref()?;
        self.pointing(&elsewhere.variable, &self.first_of(&elsewhere.places)?)
    }

    /// For a variable that leads nowhere.
    fn redirect(&self, variable: &str) -> Vec<Remedy> {
        let unsearched = self.need.elsewhere.iter().flat_map(|elsewhere| &elsewhere.places);
        if let Some(path) = self.first_of(self.need.places.iter().chain(unsearched)) {
            return Vec::from_iter(self.pointing(variable, &path));
        }
        let on_path = self.need.places.iter().find(|place| place.variable() == Some("PATH"));
        let pointing = on_path.and_then(|place| self.pointing(variable, place.rest.as_ref()));
        self.install().zip(pointing).map(|(install, set)| vec![install, set]).unwrap_or_default()
    }

    fn install(&self) -> Option<Remedy> {
        let all = self.places.setting.all;
        if let Some(wanted) = self.need.comes_with(self.places.major) {
            return Some(match all.project(&wanted.name) {
                Some(installed) => Remedy::Reinstall(installed),
                None => Remedy::Install { user: self.owner, requirement: wanted.text() },
            });
        }
        // The system has headers only for its own Python.
        let is_pythons = self.need.places.iter().any(|place| place.start == PlaceStart::PythonHeaders);
        let header_folder = self.places.setting.environment.header_folder();
        if is_pythons && !header_folder.is_some_and(|folder| folder.starts_with("/usr/include")) {
            return None;
        }
        let redhat = self.need.redhat.as_ref().map(|name| self.places.filled(name));
        Some(Remedy::SystemPackage { debian: self.places.filled(self.need.debian.as_ref()?), redhat })
    }

    fn serves(&self, cuda: Version, host: &GpuHost) -> bool {
        let has_target = host.gpu.is_none_or(|gpu| match self.need.compiles_for {
            Some(CompilesFor::Gpu) => gpu.is_target_of(cuda),
            Some(CompilesFor::Family) => gpu.runs_code_of(cuda),
            None => true,
        });
        has_target && (self.need.compiles_for.is_none() || !host.lacks_major(cuda.major))
    }

    /// What is wrong with the release of a tool that is there.
    fn misfit(&self, path: &Path, hosts: &[&GpuHost]) -> Option<Fault> {
        if self.need.headers.is_none() && (self.need.compiles_for.is_none() || hosts.is_empty()) {
            return None;
        }
        let cuda = release::of_tool(self.files(), path)?;
        let fault = |kind| Fault {
            path: Some(path.display().to_string()),
            found: Some(cuda.to_string()),
            ..Fault::new(kind, self.owner)
        };
        let failing = Vec::from_iter(hosts.iter().copied().filter(|host| !self.serves(cuda, host)));
        if let Some(host) = failing.first() {
            let (kind, name) = match (host.driver, host.gpu) {
                (Some(driver), _) if host.lacks_major(cuda.major) => {
                    (FaultKind::ToolTooNew, driver.to_string())
                }
                (_, gpu) => (FaultKind::ToolLacksGpu, gpu.map(|Gpu(gpu)| format!("sm_{gpu}"))?),
            };
            let remedies = self.replace(path, cuda, hosts);
            return Some(Fault {
                names: [name].into(),
                hosts: Some(GpuHost::names(failing)),
                remedies,
                ..fault(kind)
            });
        }
        let real = self.files().canonicalize(path).ok()?;
        let headers = release::of_headers(self.files(), &real.parent()?.join(self.need.headers.as_ref()?))?;
        let requirements =
            self.need.consists_of.iter().map(|project| format!("{project}=={headers}.*")).collect();
        let is_from_wheels = self.holder(path).is_some() && !self.need.consists_of.is_empty();
        let remedies =
            Vec::from_iter(is_from_wheels.then_some(Remedy::Together { user: self.owner, requirements }));
        (headers != cuda).then(|| Fault {
            names: [headers.to_string()].into(),
            remedies,
            ..fault(FaultKind::OtherHeaders)
        })
    }

    /// The distribution that has installed a tool. The set has libraries, and no programs.
    fn holder(&self, path: &Path) -> Option<DistributionId> {
        let (setting, installed) = (self.places.setting, installed_path(path));
        let all = setting.all;
        if let Some((file, _)) = all.set().files().find(|(_, file)| file.installed == installed) {
            return (!all.is_system_file(file)).then(|| all.set().owner(file));
        }
        let package = self.need.comes_with(self.places.major).map(|wanted| &wanted.name);
        let project = self.need.consists_of.first().or(package)?;
        let is_from_a_wheel = setting.search_path.iter().any(|site| path.starts_with(site));
        all.project(project).filter(|_| is_from_a_wheel)
    }

    /// A newer release of NVIDIA's wheel that has the tool, or else the data's replacement.
    fn replace(&self, path: &Path, own: Version, hosts: &[&GpuHost]) -> Vec<Remedy> {
        let (setting, serves_all) =
            (self.places.setting, |cuda| hosts.iter().all(|host| self.serves(cuda, host)));
        if let Some(replacement) = self.need.replacement.as_ref().filter(|each| serves_all(each.cuda)) {
            let new = setting.environment.sites.first().map(|site| site.join(&replacement.path));
            let pointing = self.need.places[0]
                .variable()
                .zip(new)
                .and_then(|(variable, new)| self.pointing(variable, &new));
            let installed =
                setting.all.project(&replacement.install.name).and_then(|id| setting.metadata(id).release());
            let is_there = installed.is_some_and(|release| replacement.install.versions.contains(&release));
            let install = (!is_there)
                .then(|| require(setting.all, self.owner, &replacement.install, MisfitKind::Requirement));
            return install.into_iter().chain(pointing).collect();
        }
        const MOST_MINORS: u32 = 10;
        let newer = || {
            let project =
                setting.metadata(self.holder(path).filter(|holder| *holder != self.owner)?).project()?;
            let mut later = (own.minor?..MOST_MINORS).map(|minor| Version { minor: Some(minor), ..own });
            let wanted = Requirement::parse(&format!(
                "{project}>={},<{}",
                later.find(|&cuda| serves_all(cuda))?,
                own.major + 1
            ))?;
            Some(require(setting.all, self.owner, &wanted, MisfitKind::Requirement))
        };
        Vec::from_iter(newer())
    }
}
