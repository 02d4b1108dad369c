//! Option values that a flag and a config key spell the same way.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::document::deserialize_from_text;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Human,
    Concise,
    Json,
    Sarif,
    Github,
    Markdown,
}

#[derive(Clone)]
pub struct Output {
    pub format: Format,
    pub path: PathBuf,
}

impl FromStr for Output {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').filter(|(_, path)| !path.is_empty());
        let output = parts.and_then(|(format, path)| {
            Some(Self { format: Format::from_str(format, true).ok()?, path: path.into() })
        });
        output.ok_or_else(|| {
            format!(
                "`{text}` is not FORMAT:FILE, with a format of human, concise, json, sarif, github or \
                     markdown"
            )
        })
    }
}
deserialize_from_text!(Output, "string");

#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds = text
            .trim_end_matches('s')
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds
            .filter(|seconds| !seconds.is_zero())
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a number of seconds above 0"))
    }
}
deserialize_from_text!(Seconds, ["number", "string"]);
