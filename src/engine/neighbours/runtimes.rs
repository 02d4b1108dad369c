//! The CUDA majors of distributions that will share a process.

use std::collections::BTreeSet;

use super::resolved_env::InstalledDist;
use crate::engine::provider::split_toolkit;
use crate::read::input::PackageKind;
use crate::read::model::DistributionId;

impl InstalledDist<'_> {
    /// The majors of the shared runtimes that the files need, or else the major in the distribution's name. A
    /// need that is known to fail does not count, since that runtime is never loaded.
    pub fn runtime_majors(self) -> BTreeSet<u32> {
        let graph = &self.all.graph;
        let mut majors = BTreeSet::new();
        for file in self.files() {
            let may_be_met = |name: &str| {
                graph.needs[file].iter().any(|need| need.name == name && self.outdated(file, need).is_none())
            };
            let shared =
                graph.runtimes(file).into_iter().filter(|runtime| runtime.needed.is_some_and(may_be_met));
            majors.extend(shared.filter_map(|runtime| Some(runtime.version?.major)));
        }
        if majors.is_empty() && self.files().next().is_some() {
            majors.extend(
                self.distribution().package.metadata.project().and_then(|name| split_toolkit(&name).1),
            );
        }
        majors
    }

    /// The distributions that this one both links and depends on, and those that it links or depends on and
    /// `uses`. For a checked wheel, also the wheels of `--with`.
    pub fn companions(self, uses: impl Fn(DistributionId) -> bool) -> Vec<Self> {
        let (set, graph) = (self.all.set(), &self.all.graph);
        let libraries = self.files().flat_map(|file| graph.libraries(file));
        let linked = BTreeSet::from_iter(libraries.map(|library| set.owner(library)));
        let required = self.all.requirements.present(self.id);
        let mut ids = &linked & &required;
        ids.extend(linked.symmetric_difference(&required).filter(|&&id| uses(id)));
        if self.all.checked.is_some() {
            ids.extend(
                set.distributions()
                    .filter(|(_, each)| each.package.kind == PackageKind::Wheel)
                    .map(|(id, _)| id),
            );
        }
        ids.retain(|&id| id != self.id && Some(id) != self.all.machine);
        ids.into_iter().map(|id| Self { id, ..self }).collect()
    }
}
