//! The paths that a place of the package data stands for on one system.

use std::env;
use std::path::{Path, PathBuf};

use super::setting::JobSetting;
use crate::read::input::location;
use crate::read::package_data::{PlaceStart, SearchPlace};
use crate::support::Pattern;

#[derive(Clone, Copy)]
pub struct PlaceFinder<'a> {
    pub setting: &'a JobSetting<'a>,
    /// The CUDA major of the package that looks.
    pub major: u32,
}

impl PlaceFinder<'_> {
    /// Fills in `{cuda}` and `{python}`.
    pub fn filled(&self, text: &str) -> String {
        let python =
            self.setting.environment.python().map_or("3".into(), |python| format!("3.{}", python.minor));
        text.replace("{cuda}", &self.major.to_string()).replace("{python}", &python)
    }

    /// `None` also for an empty value, which packages take for none.
    pub fn value(&self, variable: &str) -> Option<String> {
        let value = self.setting.system().variable(variable)?;
        (!value.is_empty()).then(|| value.to_string_lossy().into())
    }

    /// The folders that a place starts from. Empty where its variable is not set.
    pub fn starts(&self, place: &SearchPlace) -> Vec<PathBuf> {
        let (environment, system) = (self.setting.environment, self.setting.system());
        match &place.start {
            PlaceStart::Root => vec!["/".into()],
            PlaceStart::SearchPath => self.setting.search_path.to_vec(),
            PlaceStart::Home => Vec::from_iter(system.home.clone()),
            PlaceStart::Variable(name) if name == "PATH" => self.program_folders(),
            PlaceStart::Variable(name) => self.entries(name),
            PlaceStart::Prefix => Vec::from_iter(environment.prefix.clone()),
            PlaceStart::PythonHeaders => Vec::from_iter(environment.header_folder()),
            PlaceStart::LoaderCache => {
                let cached = system.cached_libraries().into_iter().filter(|(name, _)| *name == place.rest);
                cached.map(|(_, folder)| location(folder)).collect()
            }
            PlaceStart::Driver => Vec::from_iter(self.setting.driver.and_then(Path::parent).map(Into::into)),
        }
    }

    fn entries(&self, variable: &str) -> Vec<PathBuf> {
        let value = self.value(variable);
        value.iter().flat_map(env::split_paths).map(|entry| self.setting.system().locate(entry)).collect()
    }

    pub fn program_folders(&self) -> Vec<PathBuf> {
        let own = self.setting.environment.prefix.iter().filter(|_| !self.setting.is_started);
        let own = own.filter(|prefix| self.setting.environment.own_folders().contains(prefix));
        own.map(|prefix| prefix.join("bin")).chain(self.entries("PATH")).collect()
    }

    /// A path without globs need not exist. The newest-looking match of a glob comes first.
    pub fn paths(&self, place: &SearchPlace) -> Vec<PathBuf> {
        let (files, mut paths) = (&self.setting.system().files, self.starts(place));
        for part in self.filled(&place.rest).split('/').filter(|part| !part.is_empty()) {
            let Some(glob) = part.parse::<Pattern>().ok().filter(|_| part.contains(['*', '?', '['])) else {
                paths.iter_mut().for_each(|path| path.push(part));
                continue;
            };
            let children = paths.iter().flat_map(|folder| files.children(folder).into_iter().rev());
            let is_named =
                |child: &PathBuf| child.file_name().is_some_and(|name| glob.matches(&name.to_string_lossy()));
            paths = children.filter(is_named).collect();
        }
        paths
    }
}
