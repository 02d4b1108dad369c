//! What a package needs in order to compile while a job runs: `[[compiler]]`.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use super::framework::Switch;
use super::project_glob::ProjectGlob;
use super::run_time::VersionRange;
use crate::read::requirements::Requirement;
use crate::read::scan::cuda::{Gpu, Version};
use crate::support::document::deserialize_from_text;
use crate::support::{Pattern, many};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct RunTimeCompiler {
    pub name: String,
    pub module: String,
    #[serde(deserialize_with = "many")]
    projects: Vec<ProjectGlob>,
    pub versions: Option<VersionRange>,
    #[serde(default)]
    pub role: CompilerRole,
    /// Text by which a script shows that it compiles so.
    #[serde(default, deserialize_with = "many")]
    pub asked_by: Vec<String>,
    /// The projects that bring it, and work without its compiling.
    #[serde(default, deserialize_with = "many")]
    not_for: Vec<ProjectGlob>,
    /// The name of a compiler whose needs it has too.
    pub uses: Option<String>,
    #[serde(default)]
    pub unless: Vec<Switch>,
    pub unless_installed: Option<String>,
    #[serde(default, rename = "need")]
    pub needs: Vec<CompilerNeed>,
    pub cache: Option<CodeCache>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CompilerRole {
    /// The package cannot work without it.
    #[default]
    Essential,
    /// One feature of the package.
    Feature,
    /// A feature that so few use that most sound machines lack its needs.
    Rare,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct CompilerNeed {
    pub what: String,
    pub versions: Option<VersionRange>,
    from_gpu: Option<u32>,
    below_gpu: Option<u32>,
    pub only: Option<Only>,
    #[serde(default)]
    pub unless: Vec<Switch>,

    #[serde(deserialize_with = "many")]
    pub places: Vec<SearchPlace>,
    /// The variables that end the search once they are set.
    #[serde(default, deserialize_with = "many")]
    pub decided_by: Vec<String>,
    pub program: Option<Started>,
    pub compiles_for: Option<CompilesFor>,
    /// From the program's folder, the `cuda_runtime_api.h` that must be of its release.
    pub headers: Option<String>,

    pub elsewhere: Option<Elsewhere>,
    /// By CUDA major, or for `any`.
    #[serde(default)]
    comes_with: BTreeMap<String, Requirement>,
    pub replacement: Option<Replacement>,
    /// The projects that move to the headers' release.
    #[serde(default, deserialize_with = "many")]
    pub consists_of: Vec<String>,
    pub debian: Option<String>,
    pub redhat: Option<String>,
    pub advice: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Only {
    /// Its absence is no fault, or is one of the package's features.
    IfFound,
    /// The driver is this machine's, and not one that a host will mount.
    WithDriver,
    /// The first need is the system's compiler. Others bring their own headers.
    WithSystemCompiler,
}

/// How a program that a variable names is started.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Started {
    Directly,
    /// So the variable may hold arguments too.
    ByShell,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CompilesFor {
    Gpu,
    /// The package falls back to an earlier GPU whose cubins run.
    Family,
}

/// Where the file may lie unsearched, and the variable that would lead there.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Elsewhere {
    #[serde(default, deserialize_with = "many")]
    pub places: Vec<SearchPlace>,
    pub variable: String,
}

/// A wheel with another release of the program, for a GPU that the package's own lacks.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub install: Requirement,
    pub cuda: Version,
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct CodeCache {
    /// The first that is defined counts. The first of all starts with the variable that moves it.
    #[serde(deserialize_with = "many")]
    pub places: Vec<SearchPlace>,
    /// Libraries are loaded from it.
    #[serde(default)]
    pub holds_libraries: bool,
    #[serde(default)]
    pub unless: Vec<Switch>,
}

pub struct SearchPlace {
    pub start: PlaceStart,
    /// May be empty, and may hold globs and `{cuda}`.
    pub rest: String,
}

#[derive(PartialEq)]
pub enum PlaceStart {
    Root,
    /// Each folder of `sys.path`.
    SearchPath,
    Home,
    /// Each entry of its value.
    Variable(String),
    Prefix,
    PythonHeaders,
    /// The folders in which the loader's cache has the file.
    LoaderCache,
    /// The folder of this machine's driver.
    Driver,
}

impl FromStr for SearchPlace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let (start, rest) = match first {
            "" if !rest.is_empty() => (PlaceStart::Root, rest),
            "~" => (PlaceStart::Home, rest),
            "{prefix}" => (PlaceStart::Prefix, rest),
            "{python-headers}" => (PlaceStart::PythonHeaders, rest),
            "{ldconfig}" => (PlaceStart::LoaderCache, rest),
            "{driver}" => (PlaceStart::Driver, rest),
            _ if first.len() > 1 && first.starts_with('$') => (PlaceStart::Variable(first[1..].into()), rest),
            _ if first.is_empty() || first.starts_with(['{', '$']) => {
                return Err(format!(
                    "`{text}` is not a place; start it with a folder, $VARIABLE, ~, {{prefix}}, \
                     {{python-headers}}, {{ldconfig}} or {{driver}}"
                ));
            }
            _ => (PlaceStart::SearchPath, text),
        };
        rest.parse::<Pattern>()?;
        Ok(Self { start, rest: rest.into() })
    }
}
deserialize_from_text!(SearchPlace, "string");

impl SearchPlace {
    pub fn variable(&self) -> Option<&str> {
        if let PlaceStart::Variable(name) = &self.start { Some(name) } else { None }
    }
}

impl RunTimeCompiler {
    pub fn is_project(&self, project: &str) -> bool {
        self.projects.iter().any(|glob| glob.matches(project))
    }

    pub fn is_not_for(&self, project: &str) -> bool {
        self.not_for.iter().any(|glob| glob.matches(project))
    }
}

impl CompilerNeed {
    pub fn is_for(&self, gpu: Option<Gpu>) -> bool {
        gpu.is_none_or(|Gpu(gpu)| {
            (self.from_gpu.unwrap_or(0)..self.below_gpu.unwrap_or(u32::MAX)).contains(&gpu)
        })
    }

    pub fn comes_with(&self, major: u32) -> Option<&Requirement> {
        self.comes_with.get(&major.to_string()).or(self.comes_with.get("any"))
    }
}
