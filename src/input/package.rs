//! A wheel, a folder or a single file, as a list of entries.

use std::path::PathBuf;

use serde::Serialize;
use strum::{IntoStaticStr, VariantNames};

use super::entry::Entry;
use super::wheel::Wheel;
use crate::support::choice::Choice;

#[derive(Clone, Copy, PartialEq, Serialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Wheel,
    Folder,
    File,
}

impl Choice for Kind {}

/// One unit that gets a verdict: a wheel, the loose files of a folder, or a single file.
pub struct Package {
    pub name: String,
    pub kind: Kind,
    /// Where it is on disk; for a wheel inside another archive, that archive.
    pub location: PathBuf,
    pub wheel: Wheel,
    pub entries: Vec<Entry>,
    /// Symbolic links inside a folder, as pairs of installed paths: the link, then its target.
    pub links: Vec<(String, String)>,
}

impl Package {
    pub fn empty(name: &str, kind: Kind, location: PathBuf) -> Self {
        Self { name: name.into(), kind, location, wheel: Wheel::default(), entries: vec![], links: vec![] }
    }
}
