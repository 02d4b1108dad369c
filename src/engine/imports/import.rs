//! One import, with the verdict on it.

use crate::read::model::DistributionId;

#[apply(choice)]
pub enum Verdict {
    Works,
    /// The import works, and some part of the package cannot load.
    Limited,
    Fails,
}

pub struct Import {
    pub module: String,
    pub distribution: DistributionId,
    /// What the load plan says.
    pub predicted: Verdict,
    /// The indexes of the faults by which the import fails, or goes without something.
    pub faults: Vec<usize>,
    /// Another distribution's import, which this one runs and fails with.
    pub fails_with: Option<String>,
    /// Under `--probe`, the real import, with how it failed.
    pub real: Option<Result<(), String>>,
}

impl Import {
    /// The real import has the last word.
    pub fn verdict(&self) -> Verdict {
        match (&self.real, self.predicted) {
            (Some(Err(_)), _) => Verdict::Fails,
            (Some(Ok(())), Verdict::Fails) => Verdict::Works,
            (_, predicted) => predicted,
        }
    }
}
