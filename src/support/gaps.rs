//! What was left out of a verdict.

use serde::Serialize;

/// Something that was skipped, or could not be checked, and why.
#[derive(Clone, PartialEq, Serialize)]
pub struct Note {
    pub input: String,
    pub file: Option<String>,
    pub reason: String,
}

impl Note {
    pub fn new(input: &str, file: Option<&str>, reason: impl ToString) -> Self {
        Self { input: input.into(), file: file.map(Into::into), reason: reason.to_string() }
    }
}

#[derive(Default, Serialize)]
pub struct Gaps {
    /// There was nothing to check, or no means to that the user asked for. These leave the exit code alone.
    pub skipped: Vec<Note>,
    /// These should have been checked and could not be: exit code 2.
    pub unreadable: Vec<Note>,
}
