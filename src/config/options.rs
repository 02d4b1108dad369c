//! Every option, declared once: as a flag, as a config key, and in the JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::ignore::Ignore;
use super::layer::Choices;
use super::values::{Amount, Color, Format, Output, Seconds};
use crate::model::expect::{CudaMajor, Expectations, GpuList, Linkage, RequiredSymbol, StringAbi};
use crate::model::finding::Level;
use crate::probe::{Backend, Recipe};
use crate::rule::node::Node;
use crate::support::document::{FormatVersion, Many, many};
use crate::support::pattern::Pattern;

/// Declares a struct with the options that can differ by wheel or file, and then its own.
/// serde's `flatten` would do this at the price of spans and of refusing unknown keys.
macro_rules! with_scoped_options {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Default, Args, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case", deny_unknown_fields)]
        #[command(about = None, long_about = None)]
        pub struct $name {
            /// The CUDA runtime major that files must use: 13, 13.0 or cu130
            #[arg(long, value_name = "N", help_heading = "Expectations")]
            pub cuda_major: Option<CudaMajor>,

            /// How files must link the runtime; vendored counts as shared
            #[arg(long, value_name = "LINKAGE", help_heading = "Expectations")]
            pub cudart: Option<Linkage>,

            /// GPUs that all device code must run on: 80,90,120
            #[arg(long, value_name = "LIST", help_heading = "Expectations")]
            #[serde(default, deserialize_with = "many")]
            #[schemars(with = "Option<Many<GpuList>>")]
            pub cuda_arch: Vec<GpuList>,

            /// The std::string ABI of the PyTorch that the wheel is for
            #[arg(long, value_name = "0|1", help_heading = "Expectations")]
            pub torch_cxx11_abi: Option<StringAbi>,

            /// A symbol that some file must export, or with a glob, each file that matches
            #[arg(long, value_name = "[FILE_GLOB:]NAME", help_heading = "Expectations")]
            #[serde(default, deserialize_with = "many")]
            #[schemars(with = "Option<Many<RequiredSymbol>>")]
            pub require_symbol: Vec<RequiredSymbol>,

            /// A needed library that something outside the wheel supplies
            #[arg(long, value_name = "LIBRARY_GLOB", help_heading = "Expectations")]
            #[serde(default, deserialize_with = "many")]
            #[schemars(with = "Option<Many<Pattern>>")]
            pub external: Vec<Pattern>,

            /// Drop a rule's findings
            #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Rules")]
            #[serde(default, deserialize_with = "many")]
            #[schemars(with = "Option<Many<Ignore>>")]
            pub ignore: Vec<Ignore>,

            /// Make a rule's findings warnings
            #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Rules")]
            #[serde(default, deserialize_with = "many")]
            #[schemars(with = "Option<Many<String>>")]
            pub warn: Vec<String>,

            /// Make a rule's findings errors
            #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Rules")]
            #[serde(default, deserialize_with = "many")]
            #[schemars(with = "Option<Many<String>>")]
            pub deny: Vec<String>,

            /// Values for rule parameters, by rule id
            #[arg(skip)]
            #[schemars(with = "Option<BTreeMap<String, BTreeMap<String, Node>>>")]
            pub params: Option<Spanned<Node>>,

            $($own)*
        }

        impl $name {
            pub(super) fn choices(&self) -> Choices<'_> {
                let expect = Expectations {
                    cuda_major: self.cuda_major,
                    cudart: self.cudart,
                    cuda_arch: self.cuda_arch.iter().flat_map(|list| list.0.clone()).collect(),
                    torch_cxx11_abi: self.torch_cxx11_abi,
                    require_symbol: self.require_symbol.clone(),
                };
                let Self { external, ignore, warn, deny, params, .. } = self;
                Choices { expect, external, ignore, warn, deny, params: params.as_ref() }
            }
        }
    };
}

with_scoped_options! {
    /// Options for some wheels or files only.
    pub struct Override {
        /// The wheels that it applies to
        #[arg(skip)]
        pub wheel: Option<Pattern>,

        /// The files that it applies to
        #[arg(skip)]
        pub file: Option<Pattern>,
    }
}

with_scoped_options! {
    /// elfcheck.toml, or [tool.elfcheck] in pyproject.toml.
    pub struct Options {
        /// The version of this format: 1
        #[arg(skip)]
        #[serde(rename = "schema")]
        pub _schema: Option<FormatVersion>,

        /// Options for some wheels or files only; later ones win
        #[arg(skip)]
        #[serde(default, rename = "override", deserialize_with = "many")]
        #[schemars(with = "Option<Many<Override>>")]
        pub overrides: Vec<Override>,

        /// A further rule file, or a folder of them
        #[arg(long, value_name = "PATH", help_heading = "Rules")]
        #[serde(default, deserialize_with = "many")]
        #[schemars(with = "Option<Many<PathBuf>>")]
        pub rules: Vec<PathBuf>,

        /// The lowest level that gives exit code 1 [default: error]
        #[arg(long, value_name = "LEVEL", help_heading = "Rules")]
        pub fail_on: Option<Level>,

        /// Read this config, and look for no other
        #[arg(long, value_name = "FILE", help_heading = "Config")]
        #[serde(skip)]
        pub config: Option<PathBuf>,

        /// Look for no config
        #[arg(long, help_heading = "Config")]
        #[serde(skip)]
        pub isolated: bool,

        /// Also load the libraries and round-trip allocations. This runs the input's code
        #[arg(long, help_heading = "Probe")]
        #[serde(default)]
        #[schemars(description = "Has no effect here: only the --probe flag runs the input's code")]
        pub probe: bool,

        /// Probe on a GPU, or in simulation [default: auto]
        #[arg(long, value_name = "BACKEND", help_heading = "Probe")]
        pub probe_backend: Option<Backend>,

        /// How long each child process may take [default: 120]
        #[arg(long, value_name = "SECONDS", help_heading = "Probe")]
        pub probe_timeout: Option<Seconds>,

        /// A folder of runtimes or other outside libraries, for the probe
        #[arg(long, value_name = "DIR", help_heading = "Probe")]
        #[serde(default, deserialize_with = "many")]
        #[schemars(with = "Option<Many<PathBuf>>")]
        pub library_path: Vec<PathBuf>,

        /// Probe inside this interpreter, with its PyTorch
        #[arg(long, value_name = "PATH", help_heading = "Probe")]
        pub python: Option<PathBuf>,

        /// How the probe loads and exercises a library
        #[arg(skip)]
        #[serde(default, rename = "recipe", deserialize_with = "many")]
        #[schemars(with = "Option<Many<Recipe>>")]
        pub recipes: Vec<Recipe>,

        /// What to print [default: human]
        #[arg(long, help_heading = "Output")]
        pub format: Option<Format>,

        /// Also write a report to a file
        #[arg(long, value_name = "FORMAT:FILE", help_heading = "Output")]
        #[serde(default, deserialize_with = "many")]
        #[schemars(with = "Option<Many<Output>>")]
        pub output: Vec<Output>,

        /// When to use colour [default: auto]
        #[arg(long, value_name = "WHEN", help_heading = "Output")]
        pub color: Option<Color>,

        /// How many members to read at once [default: the cores, up to 8]
        #[arg(long, value_name = "N", help_heading = "Limits")]
        pub jobs: Option<Amount>,

        /// The most that an archive may inflate to [default: 64G]
        #[arg(long, value_name = "BYTES", help_heading = "Limits")]
        pub max_inflated_size: Option<Amount>,

        /// The most members that an archive may have [default: 1000000]
        #[arg(long, value_name = "N", help_heading = "Limits")]
        pub max_members: Option<Amount>,

        /// The largest table that an ELF file may have [default: 256M]
        #[arg(long, value_name = "BYTES", help_heading = "Limits")]
        pub max_table_size: Option<Amount>,

        /// The most device code to decompress for one file [default: 256M]
        #[arg(long, value_name = "BYTES", help_heading = "Limits")]
        pub max_fatbin_size: Option<Amount>,
    }
}
