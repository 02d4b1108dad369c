//! Which input, and which member, of one release stands for which of the next.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use crate::input::{Kind, Package};
use crate::model::module::is_python_tag;
use crate::support::without_versions;

/// The parts of an input's name that stay from one release to the next.
#[derive(PartialEq)]
pub struct Identity {
    kind: Kind,
    project: Option<String>,
    platform: (Vec<String>, bool),
    pythons: Vec<String>,
}

impl Identity {
    pub fn of(package: &Package) -> Self {
        let metadata = &package.metadata;
        let mut pythons =
            Vec::from_iter(metadata.tags.iter().map(|tag| format!("{}-{}", tag.python, tag.abi)));
        pythons.sort();
        pythons.dedup();
        let machines = metadata.machines().into_iter().map(Into::into).collect();
        Self {
            kind: package.kind,
            project: metadata.project(),
            platform: (machines, metadata.is_musl()),
            pythons,
        }
    }

    /// True also when a project moves to `abi3` or adds a Python version.
    pub fn matches_ignoring_python(&self, other: &Self) -> bool {
        (self.kind, &self.project, &self.platform) == (other.kind, &other.project, &other.platform)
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
