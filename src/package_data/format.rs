//! The format of a package data file. `docs/run-time.md` explains the keys.

use std::str::FromStr;

use pep508_rs::pep440_rs::{VersionSpecifiers, release_specifiers_to_ranges};
use serde::Deserialize;
use toml::Spanned;

use crate::requirements::Versions;
use crate::support::document::deserialize_from_text;
use crate::support::{Document, FormatVersion, Pattern, UsageError, many};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DataFile {
    #[serde(rename = "schema")]
    _schema: Option<FormatVersion>,
    #[serde(default)]
    pub package: Vec<Description>,
    #[serde(default)]
    pub front: Vec<Front>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Description {
    #[serde(deserialize_with = "many")]
    pub(super) projects: Vec<ProjectGlob>,
    pub(super) versions: Releases,
    pub module: Option<String>,
    pub cuda: Option<CudaSource>,
    pub caller: Option<Pattern>,
    #[serde(default, deserialize_with = "many")]
    pub folders: Vec<Pattern>,
    #[serde(default, deserialize_with = "many")]
    pub variables: Vec<String>,
    pub preloader: Option<String>,
    #[serde(default, deserialize_with = "many")]
    pub extras: Vec<String>,
    #[serde(default)]
    features: Vec<Spanned<Feature>>,
    pub companion: Option<Companion>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaSource {
    pub(super) file: Pattern,
    #[serde(default, deserialize_with = "many")]
    pub(super) after: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Feature {
    pub name: String,
    #[serde(default, deserialize_with = "many")]
    pub libraries: Vec<String>,
    pub needs_of: Option<Pattern>,
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    pub falls_back_to_cpu: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Companion {
    pub of: String,
    pub same: Same,
    #[serde(default)]
    pub refuses: bool,
    pub unless_variable: Option<String>,
    #[serde(default)]
    pub numbered_alike: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Same {
    Major,
    Minor,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Front {
    pub(super) library: String,
    pub major: Option<u32>,
    pub feature: String,
    #[serde(deserialize_with = "many")]
    pub parts: Vec<String>,
}

pub(super) struct Releases(pub Versions);

impl FromStr for Releases {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let specifiers = VersionSpecifiers::from_str(text)
            .map_err(|_| format!("`{text}` is not a version specifier such as `>=1.2,<2`"))?;
        Ok(Self(release_specifiers_to_ranges(specifiers)))
    }
}
deserialize_from_text!(Releases, "string");

/// Matches a normalised project name, however the name was typed.
pub(super) struct ProjectGlob(Pattern);

impl ProjectGlob {
    pub fn matches(&self, project: &str) -> bool {
        self.0.matches(project)
    }
}

impl FromStr for ProjectGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_lowercase().replace(['_', '.'], "-").parse().map(Self)
    }
}
deserialize_from_text!(ProjectGlob, "string");

impl Description {
    pub fn features(&self) -> impl Iterator<Item = &Feature> {
        self.features.iter().map(Spanned::get_ref)
    }
}

impl DataFile {
    pub fn read(document: &Document) -> Result<Self, UsageError> {
        let file: Self = document.parse()?;
        if file.package.is_empty() && file.front.is_empty() {
            return document.refuse(0..0, "a package data file needs a `[[package]]` or a `[[front]]`");
        }
        let is_idle = |each: &&Spanned<Feature>| {
            each.get_ref().libraries.is_empty() && each.get_ref().needs_of.is_none()
        };
        match file.package.iter().flat_map(|package| &package.features).find(is_idle) {
            Some(idle) => document.refuse(idle.span(), "a feature needs `libraries` or `needs-of`"),
            None => Ok(file),
        }
    }
}
