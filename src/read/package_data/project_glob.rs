//! A glob that matches a normalised project name, however the name was typed.

use std::str::FromStr;

use crate::support::Pattern;
use crate::support::document::deserialize_from_text;

#[derive(derive_more::Deref)]
pub(super) struct ProjectGlob(Pattern);

impl FromStr for ProjectGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_lowercase().replace(['_', '.'], "-").parse().map(Self)
    }
}
deserialize_from_text!(ProjectGlob, "string");
