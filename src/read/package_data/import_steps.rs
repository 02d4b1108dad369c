//! What an import does that its source does not show: `[module."NAME"]` and `[function."NAME"]`.

use serde::Deserialize;

use crate::support::{Pattern, many};

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct ImportSteps {
    pub only_with: Option<Pattern>,
    #[serde(deserialize_with = "many")]
    pub imports: Vec<String>,
    #[serde(deserialize_with = "many")]
    pub preloads: Vec<Pattern>,
    #[serde(deserialize_with = "many")]
    pub loads: Vec<Pattern>,
    #[serde(deserialize_with = "many")]
    pub loads_globally: Vec<Pattern>,
    /// For a function, the stem of the library that it loads, with `{}` for its first argument.
    pub loads_by_name: Option<String>,
    pub returns_path: Option<String>,
    /// For a module, the requirement that provides it, where its importers seldom declare that.
    pub comes_with: Option<String>,
}
