//! All that is kept of one side of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use super::hooks::hooks;
use super::interface::Interface;
use super::pairing::PairingKey;
use super::summary::Summary;
use crate::engine::resolve::DistView;

pub struct Snapshot {
    pub identity: PairingKey,
    pub summary: Summary,
    /// The majors of each file's runtimes, by path.
    pub(super) majors: BTreeMap<String, BTreeSet<u32>>,
    pub(super) interface: Interface,
    pub(super) hooks: BTreeSet<String>,
}

impl Snapshot {
    pub fn of(subject: DistView, required: &[String]) -> Self {
        let mut hooks = hooks(subject);
        hooks.extend(required.iter().cloned());
        let majors = |id| subject.alone().runtime_majors(id);
        let summary = Summary::of(subject);
        Self {
            identity: PairingKey::of(subject.package(), &summary.needs),
            summary,
            majors: subject.files().map(|(id, file)| (file.path.clone(), majors(id))).collect(),
            interface: Interface::of(subject.files().map(|(_, file)| file), &hooks),
            hooks,
        }
    }
}
