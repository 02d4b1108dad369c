//! The values that an expectation can have, as people spell them.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::read::model::value::{Cell, Type, Value, cell};
use crate::read::scan::cuda::{Driver, Gpu, GpuHost};
use crate::read::scan::hip;
use crate::support::Amount;
use crate::support::document::deserialize_from_text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CudaMajor {
    pub major: u32,
    /// A minor above 0 that was written, and that nothing holds the input to.
    pub idle_minor: Option<u32>,
}

impl FromStr for CudaMajor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let version =
            lower.trim_start_matches("cuda").trim_start_matches("cu").trim_start_matches(['-', ' ']);
        let mut parts = version.split('.');
        let (major, minor) = match parts.next().unwrap_or(version).trim_end_matches('x').parse() {
            Ok(major @ 7..=29) => (major, parts.next().and_then(|minor| minor.parse().ok())),
            // PyTorch's spelling: cu92, cu118, cu130.
            Ok(joined @ 70..=299) if !version.contains('.') => (joined / 10, Some(joined % 10)),
            _ => return Err(format!("`{text}` is not a CUDA major; write it as 13, 13.0 or cu130")),
        };
        Ok(Self { major, idle_minor: minor.filter(|minor| *minor > 0) })
    }
}
deserialize_from_text!(CudaMajor, ["integer", "number", "string"]);
cell!(CudaMajor, Integer, |CudaMajor { major, .. }| major.into_value());

deserialize_from_text!(Driver, ["integer", "number", "string"]);

#[apply(choice)]
#[derive(Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExpectedLinkage {
    Shared,
    Static,
    None,
}

/// Separated by commas, or as `TORCH_CUDA_ARCH_LIST` and `PYTORCH_ROCM_ARCH` separate them.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);
pub type GpuList = List<Gpu>;
pub type HostList = List<GpuHost>;
pub type AmdGpuList = List<hip::AmdTarget>;

impl<T: FromStr<Err = String>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut items = Vec::new();
        for part in text.split([',', ';', '\n']) {
            // A space parts two items, or the words of one, as in "RTX 4090".
            match part.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>() {
                Ok(several) => items.extend(several),
                Err(error) => items.push(part.trim().parse().map_err(|_| error)?),
            }
        }
        if items.is_empty() { Err("the list of GPUs is empty".into()) } else { Ok(Self(items)) }
    }
}
deserialize_from_text!(HostList, ["integer", "string"]);
deserialize_from_text!(GpuList, ["integer", "number", "string"]);
deserialize_from_text!(AmdGpuList, "string");

/// The value of `_GLIBCXX_USE_CXX11_ABI`.
#[derive(Clone, Copy)]
pub struct StringAbi(pub u32);

impl FromStr for StringAbi {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "0" | "false" => Ok(Self(0)),
            "1" | "true" => Ok(Self(1)),
            _ => Err(format!("`{text}` is neither 0 nor 1")),
        }
    }
}
deserialize_from_text!(StringAbi, ["integer", "boolean", "string"]);
cell!(StringAbi, Integer, |StringAbi(abi)| abi.into_value());

cell!(Amount, Integer, |Amount(bytes)| bytes.into_value());
