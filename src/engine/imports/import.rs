//! One import, with the verdict on it.

use crate::read::model::DistributionId;

#[apply(choice)]
pub enum Verdict {
    Works,
    /// The import works, and some part of the package cannot load.
    Limited,
    /// A fault lies on a path that the import may take, and the source shows no way past it.
    Unknown,
    Fails,
}

pub struct Import {
    pub module: String,
    /// `module` is the path of a script or a notebook.
    pub is_script: bool,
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
    pub fn new(module: &str, distribution: DistributionId, predicted: Verdict) -> Self {
        let (faults, fails_with, real) = Default::default();
        Self { module: module.into(), is_script: false, distribution, predicted, faults, fails_with, real }
    }

    /// The real import has the last word.
    pub fn verdict(&self) -> Verdict {
        match (&self.real, self.predicted) {
            (Some(Err(_)), _) => Verdict::Fails,
            (Some(Ok(())), Verdict::Fails | Verdict::Unknown) => Verdict::Works,
            (_, predicted) => predicted,
        }
    }
}
