//! What a package opens and checks after its import: `[[package]]` and `[[front]]`.

use std::str::FromStr;

use pep508_rs::pep440_rs::{VersionSpecifiers, release_specifiers_to_ranges};
use serde::Deserialize;
use toml::Spanned;

use super::project_glob::ProjectGlob;
use crate::read::input::Metadata;
use crate::read::requirements::Versions;
use crate::support::document::deserialize_from_text;
use crate::support::{Pattern, many};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Description {
    #[serde(deserialize_with = "many")]
    pub(super) projects: Vec<ProjectGlob>,
    pub(super) versions: VersionRange,
    pub module: Option<String>,
    pub cuda: Option<CudaSource>,
    pub caller: Option<Pattern>,
    #[serde(default, deserialize_with = "many")]
    pub folders: Vec<Pattern>,
    /// `folders` start from the site folders alone, and not from all of `sys.path`.
    #[serde(default)]
    pub sites_only: bool,
    #[serde(default, deserialize_with = "many")]
    pub variables: Vec<String>,
    pub preloader: Option<String>,
    #[serde(default, deserialize_with = "many")]
    pub extras: Vec<String>,
    #[serde(default)]
    pub(super) features: Vec<Spanned<Feature>>,
    pub companion: Option<Companion>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaSource {
    pub(super) file: Pattern,
    #[serde(default, deserialize_with = "many")]
    pub(super) after: Vec<String>,
    #[serde(rename = "as-required-if")]
    pub(super) as_required_if: Option<String>,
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

pub struct VersionRange(pub(super) Versions);

impl VersionRange {
    pub fn has(&self, metadata: &Metadata) -> bool {
        metadata.release().is_some_and(|release| self.0.contains(&release))
    }
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let specifiers = VersionSpecifiers::from_str(text)
            .map_err(|_| format!("`{text}` is not a version specifier such as `>=1.2,<2`"))?;
        Ok(Self(release_specifiers_to_ranges(specifiers)))
    }
}
deserialize_from_text!(VersionRange, "string");

impl Description {
    pub fn features(&self) -> impl Iterator<Item = &Feature> {
        self.features.iter().map(Spanned::get_ref)
    }
}
