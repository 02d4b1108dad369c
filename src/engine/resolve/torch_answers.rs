//! What is worked out once about a distribution's use of torch, since the row of each file asks again.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::unresolved::Unresolved;
use crate::engine::provider::torch::ReleaseSet;
use crate::read::model::FileId;

#[derive(Default)]
pub(super) struct TorchAnswers {
    pub imports: OnceCell<BTreeMap<FileId, Vec<String>>>,
    pub unreleased: OnceCell<BTreeMap<FileId, Vec<Unresolved>>>,
    pub is_stable: OnceCell<bool>,
    pub known_releases: OnceCell<Option<ReleaseSet>>,
}
