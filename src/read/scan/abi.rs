//! Recognises a file that was built for some releases of a package's C interface, by `data/abi-marks.toml`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem;
use serde::Deserialize;

use super::pass::{Piece, Scanner};
use crate::support::embedded;

#[derive(Deserialize)]
struct AbiList {
    abi: Vec<Abi>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Abi {
    pub project: String,
    /// A version specifier.
    pub versions: String,
    pub last_python: u32,
    holds: Vec<String>,
    lacks: Vec<String>,
    at_import: String,
    #[serde(default)]
    pub raises_value_error: bool,
}

#[derive(Clone, Copy)]
pub struct BuiltFor {
    pub abi: &'static Abi,
    /// The file checks the installed release as it is imported.
    pub checks_at_import: bool,
}

pub fn abis() -> &'static [Abi] {
    static TABLE: LazyLock<AbiList> =
        LazyLock::new(|| embedded(include_str!("../../../data/abi-marks.toml")));
    &TABLE.abi
}

#[derive(Default)]
pub struct AbiMarks(BTreeSet<&'static str>);

impl Scanner for AbiMarks {
    fn search(&mut self, Piece { bytes, region, .. }: Piece) -> Option<usize> {
        for abi in abis().iter().filter(|_| region.has_data) {
            // Most marks start with the project's name, so one search rules them all out.
            let has_name = memmem::find(bytes, abi.project.as_bytes()).is_some();
            for mark in abi.holds.iter().chain(&abi.lacks).chain([&abi.at_import]) {
                if (has_name || !mark.starts_with(&abi.project))
                    && memmem::find(bytes, mark.as_bytes()).is_some()
                {
                    self.0.insert(mark);
                }
            }
        }
        None
    }
}

impl AbiMarks {
    pub fn built_for(&self) -> Option<BuiltFor> {
        let has = |mark: &String| self.0.contains(mark.as_str());
        let abi = abis().iter().find(|abi| abi.holds.iter().all(has) && !abi.lacks.iter().any(has))?;
        Some(BuiltFor { abi, checks_at_import: has(&abi.at_import) })
    }
}
