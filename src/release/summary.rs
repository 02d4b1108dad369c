//! One input, in the terms of release notes.

use serde::Serialize;

use super::gpus::RunsOn;
use super::needs::Needs;
use super::weight::{SHOWN_MEMBERS, Weight};
use crate::engine::resolve::DistView;

/// The JSON keys are released, and must not change.
#[derive(Serialize)]
pub struct Summary {
    pub input: String,
    pub needs: Needs,
    pub runs_on: RunsOn,
    pub weighs: Weight,
}

impl Summary {
    pub fn of(subject: DistView) -> Self {
        let input = subject.package().name.clone();
        Self {
            input,
            needs: Needs::of(subject),
            runs_on: RunsOn::of(subject),
            weighs: Weight::of(subject.distribution()),
        }
    }

    /// Less the small members, which only a comparison needs.
    pub fn in_brief(mut self) -> Self {
        self.weighs.members.truncate(SHOWN_MEMBERS);
        self.weighs.members.shrink_to_fit();
        self
    }
}
