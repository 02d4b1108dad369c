//! One import, with the verdict on it.

use super::causes::Cause;
use super::remedies::Remedy;
use super::run_time::Shortfall;
use crate::model::DistributionId;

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
    /// Why the import fails, or why parts of it cannot load.
    pub causes: Vec<Cause>,
    /// The paths of the parts that cannot load.
    pub parts: Vec<String>,
    /// The libraries that the package opens later, and does not get.
    pub shortfalls: Vec<Shortfall>,
    /// How many files the import tries in vain. The causes are those of the first.
    pub alternatives: usize,
    /// Another distribution's import, which this one runs and fails with.
    pub fails_with: Option<String>,
    /// Under `--probe`, the real import, with how it failed.
    pub real: Option<Result<(), String>>,
}

impl Import {
    pub(super) fn new(module: &str, distribution: DistributionId, predicted: Verdict) -> Self {
        let (causes, parts, shortfalls, alternatives, fails_with, real) = Default::default();
        Self {
            module: module.into(),
            distribution,
            predicted,
            causes,
            parts,
            shortfalls,
            alternatives,
            fails_with,
            real,
        }
    }

    pub fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        let of_causes = self.causes.iter().flat_map(|cause| &cause.remedies);
        of_causes.chain(self.shortfalls.iter().flat_map(|each| &each.remedies))
    }

    /// The real import has the last word.
    pub fn verdict(&self) -> Verdict {
        match (&self.real, self.predicted) {
            (Some(Err(_)), _) => Verdict::Fails,
            (Some(Ok(())), Verdict::Fails) => Verdict::Works,
            (_, predicted) => predicted,
        }
    }
}
