//! One file of package data. `docs/package-data.md` explains the keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::compiler::RunTimeCompiler;
use super::framework::Framework;
use super::import_steps::ImportSteps;
use super::project_glob::ProjectGlob;
use super::run_time::{Description, Feature, Front};
use super::supplier::Supplier;
use crate::support::{Document, FormatVersion, UsageError, many};

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct DataFile {
    #[serde(rename = "schema")]
    _schema: Option<FormatVersion>,
    pub(super) supplier: Vec<Spanned<Supplier>>,
    pub(super) package: Vec<Description>,
    pub(super) front: Vec<Front>,
    pub(super) framework: Vec<Framework>,
    pub(super) compiler: Vec<RunTimeCompiler>,
    /// By project.
    pub(super) index: BTreeMap<String, String>,
    pub(super) function: BTreeMap<String, ImportSteps>,
    pub(super) module: BTreeMap<String, ImportSteps>,
    /// Top-level modules whose import loads no other package's libraries.
    #[serde(deserialize_with = "many")]
    pub(super) self_contained: Vec<String>,
    pub(super) instead: Vec<Instead>,
    /// `doctor` judges each package that requires one of these projects.
    #[serde(deserialize_with = "many")]
    pub(super) gpu_frameworks: Vec<ProjectGlob>,
}

/// Another build of a project, with the same files.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Instead {
    pub of: String,
    pub project: String,
    #[serde(deserialize_with = "many")]
    pub without: Vec<String>,
}

impl DataFile {
    pub fn read(document: &Document) -> Result<Self, UsageError> {
        let file: Self = document.parse_keeping_names(&["function", "module", "only-in", "index"])?;
        let Self { supplier, package, front, function, module, self_contained, instead, .. } = &file;
        let entries = supplier.len() + package.len() + front.len() + function.len() + module.len();
        let entries = entries + file.framework.len() + file.compiler.len() + file.index.len();
        if entries + self_contained.len() + instead.len() + file.gpu_frameworks.len() == 0 {
            return document.refuse(0..0, "a package data file needs a `[[package]]` or another entry");
        }
        for each in supplier {
            let Supplier { projects, api, .. } = each.get_ref();
            if projects.is_empty() || api.as_ref().is_some_and(|api| api.libraries.is_empty()) {
                return document
                    .refuse(each.span(), "a supplier needs `projects`, and its `api` `libraries`");
            }
        }
        let is_idle = |each: &&Spanned<Feature>| {
            each.get_ref().libraries.is_empty() && each.get_ref().needs_of.is_none()
        };
        match package.iter().flat_map(|package| &package.features).find(is_idle) {
            Some(idle) => document.refuse(idle.span(), "a feature needs `libraries` or `needs-of`"),
            None => Ok(file),
        }
    }
}
