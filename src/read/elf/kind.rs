//! What an ELF file is.

#[apply(choice)]
#[derive(Default)]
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

impl Kind {
    /// How a message describes a file of this kind that lies where a library should.
    pub fn instead_of_library(self) -> Option<&'static str> {
        match self {
            Self::SharedLibrary => None,
            Self::Executable | Self::StaticExecutable => Some("an executable"),
            Self::Object => Some("an object file"),
            Self::DebugInfo => Some("a file of debug information"),
            Self::DeviceCode | Self::Other => Some("an ELF file that cannot be loaded"),
        }
    }

    /// Whether the host's kernel or loader would ever map such a file.
    pub fn runs_on_host(self) -> bool {
        matches!(self, Self::SharedLibrary | Self::Executable | Self::StaticExecutable)
    }
}
