//! Which input, and which member, of one release stands for which of the next.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::needs::Needs;
use crate::read::input::{Package, PackageKind};
use crate::read::model::module::is_python_tag;
use crate::read::model::{Claim, Variant};
use crate::read::scan::Vendor;
use crate::support::without_versions;

/// The parts of an input's name that stay from one release to the next.
pub struct PairingKey {
    kind: PackageKind,
    project: Option<String>,
    platform: (Vec<String>, bool),
    pythons: BTreeSet<String>,
    claims: Vec<Claim>,
    variant_label: Option<String>,
    /// What its files are built for, which stands in for a label.
    built_for: Vec<Claim>,
}

impl PairingKey {
    pub fn of(package: &Package, needs: &Needs) -> Self {
        let metadata = &package.metadata;
        let pythons = metadata.tags.iter().map(|tag| format!("{}-{}", tag.python, tag.abi)).collect();
        let machines = metadata.machines().into_iter().map(Into::into).collect();
        let cuda = needs.runtimes.keys().map(|major| (Vendor::Nvidia, *major));
        let toolkits = cuda.chain(needs.rocm.iter().map(|major| (Vendor::Amd, *major)));
        let mut built_for =
            Vec::from_iter(toolkits.map(|(vendor, major)| Claim::Toolkit { vendor, major, minor: None }));
        built_for.extend(built_for.is_empty().then_some(Claim::Cpu));
        let labels = Variant::of(metadata).labels.into_iter().filter(|label| !label.is_in_project);
        Self {
            kind: package.kind,
            project: metadata.project(),
            platform: (machines, metadata.is_musl()),
            pythons,
            claims: labels.map(|label| label.claim).collect(),
            variant_label: metadata.file_name.as_ref().and_then(|name| name.variant_label.clone()),
            built_for,
        }
    }

    /// How well an old input stands for this one: the greater, the better. `None` where it is of another
    /// project, platform or variant. Another Python will do, as when a project moves to `abi3`.
    pub fn similarity(&self, old: &Self) -> Option<impl Ord + use<>> {
        let has_own_build = |claim: &Claim| {
            old.claims.iter().all(|theirs| !claim.excludes(theirs))
                && (!old.claims.is_empty() || old.built_for.iter().any(|theirs| !claim.excludes(theirs)))
        };
        let is_built_alike = self.built_for.iter().any(|claim| old.built_for.contains(claim));
        let is_same_project =
            (self.kind, &self.project, &self.platform) == (old.kind, &old.project, &old.platform);
        (is_same_project && self.claims.iter().all(has_own_build)).then_some((
            self.variant_label == old.variant_label,
            self.claims == old.claims,
            old.claims.is_empty() || is_built_alike,
            self.pythons == old.pythons,
        ))
    }
}

/// A path without its vendoring hashes, versions and Python tag.
pub fn member_key(path: &str) -> String {
    let untagged = match path
        .strip_suffix(".so")
        .and_then(|rest| rest.rsplit_once('.'))
        .filter(|(_, tag)| is_python_tag(tag) && !tag.contains('/'))
    {
        Some((module, _)) => format!("{module}.so"),
        None => path.into(),
    };
    let key = without_versions(&untagged);
    key.trim_end_matches('.').into()
}

/// For each new item, the place of its old one. Equal items pair first, and then those with one `key`, in
/// order.
pub fn pair<T: Eq + Hash, K: Eq + Hash>(old: &[T], new: &[T], key: impl Fn(&T) -> K) -> Vec<Option<usize>> {
    let mut equal = HashMap::<_, VecDeque<_>>::new();
    old.iter().enumerate().for_each(|(place, item)| equal.entry(item).or_default().push_back(place));
    let mut places = Vec::from_iter(new.iter().map(|item| equal.get_mut(item)?.pop_front()));
    let (taken, mut alike) =
        (HashSet::<usize>::from_iter(places.iter().flatten().copied()), HashMap::<_, VecDeque<_>>::new());
    for (place, item) in old.iter().enumerate().filter(|(place, _)| !taken.contains(place)) {
        alike.entry(key(item)).or_default().push_back(place);
    }
    for (place, item) in places.iter_mut().zip(new).filter(|(place, _)| place.is_none()) {
        *place = alike.get_mut(&key(item)).and_then(VecDeque::pop_front);
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_pair_across_hashes_versions_and_tags() {
        for (old, new) in [
            ("a/_C.cpython-311-x86_64-linux-gnu.so", "a/_C.abi3.so"),
            ("a/_C.so", "a/_C.cpython-313t-x86_64-linux-gnu.so"),
            ("a.libs/libcudart.41118559.so.12", "a.libs/libcudart-faf08d9a.so.13.0.96"),
            ("a-1.0.dist-info/RECORD", "a-2.0.post1.dist-info/RECORD"),
        ] {
            assert_eq!(member_key(old), member_key(new));
        }
        assert_ne!(member_key("a/lib_cuda118.so"), member_key("a/lib_cuda130.so"));
        assert_ne!(member_key("a/cuda/_C.abi3.so"), member_key("a/hip/_C.abi3.so"));
    }

    #[test]
    fn an_equal_item_is_not_taken_by_a_similar_one() {
        let places = pair(&["libx.so.1", "libx.so.2"], &["libx.so.3", "libx.so.1", "libx.so.4"], |path| {
            member_key(path)
        });
        assert_eq!(places, [Some(1), Some(0), None]);
    }
}
