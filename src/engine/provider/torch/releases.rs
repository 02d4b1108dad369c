//! The releases in `data/torch/releases.toml`, and sets of them.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Sub;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::read::requirements::Requirement;
use crate::support::{embedded, listing, runs};

#[derive(Deserialize)]
struct ReleaseList {
    release: Vec<Release>,
}

/// The default x86-64 build of a minor release's newest patch release.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Release {
    pub version: String,
    /// The minors of the Pythons that it has wheels for.
    pythons: BTreeSet<u32>,
    cuda: String,
    pub cxx11_abi: bool,
    pub(super) libraries: Vec<String>,
    /// Its requirements on NVIDIA's packages.
    pub requires: Vec<String>,
}

/// Oldest first.
static ALL: LazyLock<Vec<Release>> =
    LazyLock::new(|| embedded::<ReleaseList>(include_str!("../../../../data/torch/releases.toml")).release);

impl Release {
    /// Such as `2.7`.
    pub fn minor(&self) -> &str {
        self.version.rsplit_once('.').map_or(&self.version, |(minor, _)| minor)
    }

    /// The major and the minor, in the default build.
    pub fn cuda(&self) -> Option<(u32, u32)> {
        listing::release(&self.cuda)
    }

    pub fn cuda_major(&self) -> Option<u32> {
        Some(self.cuda()?.0)
    }

    /// Whether a requirement admits this release, or an earlier patch release of its minor.
    fn is_admitted_by(&self, requirement: &Requirement) -> bool {
        let newest = self.version[self.minor().len() + 1..].parse().unwrap_or(0);
        (0..=newest).any(|patch: u32| requirement.admits(&format!("{}.{patch}", self.minor())))
    }
}

/// A bit for each release of the table.
#[derive(Clone, Copy, Default, PartialEq, derive_more::BitAnd, derive_more::BitOr)]
pub struct ReleaseSet(u64);

impl ReleaseSet {
    pub fn all() -> Self {
        Self::all_that(|_| true)
    }

    pub fn all_that(holds: impl Fn(&Release) -> bool) -> Self {
        Self(ALL.iter().enumerate().map(|(place, release)| u64::from(holds(release)) << place).sum())
    }

    pub fn admitted_by(requirement: &Requirement) -> Self {
        Self::all_that(|release| release.is_admitted_by(requirement))
    }

    /// The minor release of a version such as `2.8.0+cu128`.
    pub fn with_version(version: &str) -> Self {
        Self::all_that(|release| version.split('.').take(2).eq(release.minor().split('.')))
    }

    pub fn for_pythons(minors: &BTreeSet<u32>) -> Self {
        Self::all_that(|release| !release.pythons.is_disjoint(minors))
    }

    /// From one minor to another, such as `2.0` and `2.8`.
    pub(super) fn between(first: &str, last: &str) -> Option<Self> {
        let place = |minor| ALL.iter().position(|release| release.minor() == minor);
        Some(Self((place(first)?..=place(last)?).map(|place| 1 << place).sum()))
    }

    fn has(self, place: usize) -> bool {
        self.0 & (1 << place) != 0
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'static Release> {
        ALL.iter().enumerate().filter(move |(place, _)| self.has(*place)).map(|(_, release)| release)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// `None` for the empty set.
    pub fn some(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    /// Those that are also in `others`, unless none is.
    pub fn preferring(self, others: Self) -> Self {
        (self & others).some().unwrap_or(self)
    }

    /// The releases whose default build has the CUDA major of one of these.
    pub fn with_same_cuda(self) -> Self {
        Self::all_that(|release| self.iter().any(|own| own.cuda_major() == release.cuda_major()))
    }

    /// The release after each of these.
    pub fn successors(self) -> Self {
        Self(self.0 << 1) & Self::all()
    }

    /// The releases that are newer than all of these.
    pub fn later(self) -> Self {
        Self(u64::MAX.unbounded_shl(u64::BITS - self.0.leading_zeros())) & Self::all()
    }

    /// The newest releases that follow each other without a gap.
    pub fn last_run(self) -> Self {
        self & (Self::all() - self - self.later()).later()
    }

    /// A version specifier for the last run. It has no bound where the table ends.
    pub fn specifier(self) -> String {
        let (run, end) = (self.last_run(), self.later().iter().next());
        let floor = run.iter().next().filter(|_| !run.has(0) || end.is_none());
        let bounds = [(">=", floor), ("<", end)].into_iter();
        Vec::from_iter(bounds.filter_map(|(sign, bound)| Some(format!("{sign}{}", bound?.minor())))).join(",")
    }

    /// As `Display`, with `2.13 and later` for a last run that has the newest release.
    pub fn open_ended(self) -> String {
        let run = self.last_run();
        match (run.iter().next().filter(|_| self.later().is_empty()), (self - run).some()) {
            (Some(first), Some(earlier)) => format!("{earlier}, and {} and later", first.minor()),
            (Some(first), None) => format!("{} and later", first.minor()),
            (None, _) => self.to_string(),
        }
    }
}

/// Such as `2.3, 2.6 to 2.8`.
impl fmt::Display for ReleaseSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let marked = ALL.iter().enumerate().map(|(place, release)| (release.minor(), self.has(place)));
        formatter.write_str(&runs(marked))
    }
}

impl Sub for ReleaseSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(specifier: &str) -> ReleaseSet {
        ReleaseSet::admitted_by(&Requirement::parse(&format!("torch{specifier}")).unwrap())
    }

    #[test]
    fn a_set_is_told_by_its_runs() {
        for (given, words, specifier) in [
            ("<2.9", "2.0 to 2.8", "<2.9"),
            (">2.10", "2.11 and later", ">=2.11"),
            (">2.12", "2.12 and later", ">=2.12"),
            ("==2.7.0", "2.7", ">=2.7,<2.8"),
            (">=2.3,!=2.4.*,!=2.5.*", "2.3, and 2.6 and later", ">=2.6"),
            (">=2.3,!=2.5.*,<2.9", "2.3 and 2.4, 2.6 to 2.8", ">=2.6,<2.9"),
            ("", "2.0 and later", ">=2.0"),
        ] {
            let releases = admitted(given);
            assert_eq!((&*releases.open_ended(), &*releases.specifier()), (words, specifier));
        }
        assert!(admitted("==1.13.1").is_empty() && admitted("==2.8.1").is_empty());
    }
}
