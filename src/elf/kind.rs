//! What an ELF file is.

use strum::{IntoStaticStr, VariantNames};

use crate::support::choice::Choice;

#[derive(Clone, Copy, Default, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    SharedLibrary,
    Executable,
    StaticExecutable,
    Object,
    DebugInfo,
    DeviceCode,
    #[default]
    Other,
}

impl Choice for Kind {}

impl Kind {
    /// Whether the host's kernel or loader would ever map such a file.
    pub fn runs_on_host(self) -> bool {
        matches!(self, Self::SharedLibrary | Self::Executable | Self::StaticExecutable)
    }
}
