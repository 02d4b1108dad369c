//! The releases that one file's imports resolve on.

use super::api::API;
use super::index::exporters;
use super::releases::ReleaseSet;

pub struct TorchFit<'a> {
    /// Each name that some release exports, with those that do.
    imports: Vec<(&'a str, ReleaseSet)>,
    pub in_no_release: Vec<&'a str>,
}

impl<'a> TorchFit<'a> {
    /// A name that no release has counts only if it is named as torch's.
    pub fn of(names: &'a [String]) -> Self {
        let imports = names.iter().map(|name| (name.as_str(), exporters(name.as_bytes())));
        let (imports, others): (_, Vec<_>) = imports.partition(|(_, releases)| !releases.is_empty());
        let names = others.into_iter().map(|(name, _)| name);
        Self { imports, in_no_release: names.filter(|name| API.has_symbol(name.as_bytes())).collect() }
    }

    /// The releases that have all of `imports`.
    pub fn releases(&self) -> ReleaseSet {
        self.imports.iter().fold(ReleaseSet::all(), |all, (_, releases)| all & *releases)
    }

    /// The imports that some of these releases lack.
    pub fn missing_from(&self, wanted: ReleaseSet) -> impl Iterator<Item = (&'a str, ReleaseSet)> {
        self.imports.iter().copied().filter(move |(_, releases)| !(wanted - *releases).is_empty())
    }
}
