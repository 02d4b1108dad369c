//! What the user says that the input should be like.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{IntoStaticStr, VariantNames};

use crate::scan::cuda::target::Gpu;
use crate::support::choice::Choice;
use crate::support::document::deserialize_from_text;
use crate::support::pattern::Pattern;

#[derive(Clone, Default)]
pub struct Expectations {
    pub cuda_major: Option<CudaMajor>,
    pub cudart: Option<Linkage>,
    pub cuda_arch: Vec<Gpu>,
    pub torch_cxx11_abi: Option<StringAbi>,
    pub require_symbol: Vec<RequiredSymbol>,
}

impl Expectations {
    /// Each one that is set, as its flag would spell it.
    pub fn describe(&self) -> Vec<String> {
        let gpus: Vec<_> = self.cuda_arch.iter().map(|gpu| gpu.0.to_string()).collect();
        let single = [
            self.cuda_major.map(|major| format!("cuda-major {}", major.0)),
            self.cudart.map(|linkage| format!("cudart {}", linkage.name())),
            (!gpus.is_empty()).then(|| format!("cuda-arch {}", gpus.join(","))),
            self.torch_cxx11_abi.map(|abi| format!("torch-cxx11-abi {}", abi.0)),
        ];
        let symbols = self.require_symbol.iter().map(|required| match &required.files {
            Some(files) => format!("require-symbol {}:{}", files.as_str(), required.name),
            None => format!("require-symbol {}", required.name),
        });
        single.into_iter().flatten().chain(symbols).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CudaMajor(pub u32);

impl FromStr for CudaMajor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let version =
            lower.trim_start_matches("cuda").trim_start_matches("cu").trim_start_matches(['-', ' ']);
        let major = match version.split('.').next().unwrap_or(version).trim_end_matches('x').parse() {
            Ok(major @ 7..=29) => major,
            // PyTorch's spelling: cu92, cu118, cu130.
            Ok(joined @ 70..=299) if !version.contains('.') => joined / 10,
            _ => return Err(format!("`{text}` is not a CUDA major; write it as 13, 13.0 or cu130")),
        };
        Ok(Self(major))
    }
}
deserialize_from_text!(CudaMajor, ["integer", "number", "string"]);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, clap::ValueEnum, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Linkage {
    Shared,
    Static,
    None,
}

impl Choice for Linkage {}

/// Separated by commas, or as `TORCH_CUDA_ARCH_LIST` separates them.
#[derive(Clone)]
pub struct GpuList(pub Vec<Gpu>);

impl FromStr for GpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = text.split([',', ';', ' ']).filter(|name| !name.is_empty());
        let gpus = names.map(str::parse).collect::<Result<Vec<_>, _>>()?;
        if gpus.is_empty() { Err("the list of GPU architectures is empty".into()) } else { Ok(Self(gpus)) }
    }
}
deserialize_from_text!(GpuList, ["integer", "number", "string"]);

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

#[derive(Clone, PartialEq)]
pub struct RequiredSymbol {
    pub files: Option<Pattern>,
    pub name: String,
}

impl FromStr for RequiredSymbol {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (files, name) = text.rsplit_once(':').map_or((None, text), |(files, name)| (Some(files), name));
        if text.contains("::") {
            return Err(format!("`{text}` is a C++ name; give the mangled name, as `nm -D` prints it"));
        }
        if name.is_empty() || files == Some("") {
            return Err(format!("`{text}` is not of the form [FILE_GLOB:]NAME"));
        }
        Ok(Self { files: files.map(str::parse).transpose()?, name: name.into() })
    }
}
deserialize_from_text!(RequiredSymbol, "string");
