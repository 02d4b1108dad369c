//! The two questions that the resolver asks of whatever lies outside the files that it has read.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    /// The provider may have the library or symbol, so its absence is not reported.
    Unknown,
    Yes,
}

pub trait Provider {
    /// Whether the provider installs a library of this DT_NEEDED name.
    fn has_library(&self, name: &str) -> Answer;

    /// Whether the provider defines a symbol for an import that has no version.
    fn has_symbol(&self, name: &[u8]) -> Answer;
}

impl Answer {
    pub fn yes_if(condition: bool) -> Self {
        if condition { Self::Yes } else { Self::No }
    }

    pub fn unknown_if(condition: bool) -> Self {
        if condition { Self::Unknown } else { Self::No }
    }
}
