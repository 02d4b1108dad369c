//! The edits that a rule can name for its findings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use strum::IntoStaticStr;

use super::set::FileId;
use crate::read::elf::Linkage;

/// In the order in which they are made, so that a tag which loses one entry and gains another stays.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case")]
#[schemars(description = "An edit of the file. Its texts take placeholders.")]
pub enum Fix<Text = String> {
    /// Add this entry to the end of the search path.
    AddEntry(Text),
    /// Rename a DT_NEEDED, in the version needs too.
    ReplaceNeeded { from: Text, to: Text },
    /// Drop this entry from RPATH and RUNPATH.
    DropEntry(Text),
    /// Ask for a stack that is not executable.
    ClearStack,
}

/// A finding's fix. Until it has been tried on the facts, it counts as safe.
pub struct Offer {
    pub file: FileId,
    pub fix: Fix,
    pub is_safe: bool,
}

impl<Text> Fix<Text> {
    pub fn try_map<New, E>(&self, convert: impl Fn(&Text) -> Result<New, E>) -> Result<Fix<New>, E> {
        Ok(match self {
            Self::AddEntry(entry) => Fix::AddEntry(convert(entry)?),
            Self::ReplaceNeeded { from, to } => Fix::ReplaceNeeded { from: convert(from)?, to: convert(to)? },
            Self::DropEntry(entry) => Fix::DropEntry(convert(entry)?),
            Self::ClearStack => Fix::ClearStack,
        })
    }
}

impl Fix {
    /// A file with neither tag gets RPATH where `prefers_rpath`, since RUNPATH would cut off what it
    /// inherits.
    pub fn apply(&self, linkage: &mut Linkage, prefers_rpath: bool) {
        match self {
            Self::AddEntry(entry) => {
                let is_rpath = linkage.runpath.is_none() && (linkage.rpath.is_some() || prefers_rpath);
                let list =
                    if is_rpath { &mut linkage.rpath } else { &mut linkage.runpath }.get_or_insert_default();
                if !list.split(':').any(|known| known == entry) {
                    *list = if list.is_empty() { entry.clone() } else { format!("{list}:{entry}") };
                }
            }
            Self::ReplaceNeeded { from, to } => {
                linkage.needed.iter_mut().filter(|name| *name == from).for_each(|name| name.clone_from(to));
            }
            Self::DropEntry(entry) => {
                for list in [&mut linkage.rpath, &mut linkage.runpath] {
                    let kept = Vec::from_iter(
                        list.iter().flat_map(|list| list.split(':')).filter(|known| known != entry),
                    );
                    // One empty entry alone would read as no entry.
                    *list =
                        Some(kept.join(":")).filter(|rest| !rest.is_empty() || Some(rest) == list.as_ref());
                }
            }
            Self::ClearStack => linkage.executable_stack = Some(false),
        }
    }
}

impl Serialize for Offer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({ "kind": <&str>::from(&self.fix), "safe": self.is_safe }).serialize(serializer)
    }
}
