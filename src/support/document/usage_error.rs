//! A mistake in the flags, or in a config or rule file.

use std::ops::Range;

/// A reason that a run cannot start.
#[derive(Debug)]
pub struct UsageError {
    pub message: String,
    pub help: Option<String>,
    pub place: Option<Box<Place>>,
}

#[derive(Debug)]
pub struct Place {
    pub file: String,
    pub text: String,
    pub span: Range<usize>,
}

impl From<String> for UsageError {
    fn from(message: String) -> Self {
        Self { message, help: None, place: None }
    }
}

impl UsageError {
    /// Adds the nearest right spelling of `wrong`.
    pub fn suggest<'a>(mut self, wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let wrong = wrong.to_lowercase();
        let similarity = |choice: &str| {
            let choice = choice.to_lowercase();
            strsim::jaro_winkler(&wrong, &choice) + strsim::normalized_damerau_levenshtein(&wrong, &choice)
        };
        let nearest = choices.into_iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
        self.help = nearest.map(|choice| format!("did you mean `{choice}`?"));
        self
    }
}
