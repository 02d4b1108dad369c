//! What the user asks of the probe.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::recipe::Recipe;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Auto,
    Gpu,
    Simulated,
}

pub struct ProbeSettings {
    pub backend: Backend,
    pub timeout: Duration,
    pub library_path: Vec<PathBuf>,
    pub python: Option<PathBuf>,
    pub recipes: Vec<Recipe>,
}
