//! One requirement, with its specifiers as ranges.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::str::FromStr;

use pep508_rs::VersionOrUrl;
use pep508_rs::pep440_rs::{
    Version, VersionSpecifier, VersionSpecifiers, release_specifier_to_range, release_specifiers_to_ranges,
};
use version_ranges::Ranges;

use super::line::{Parsed, parse};

pub type Versions = Ranges<Version>;

#[derive(Clone)]
pub struct Requirement {
    /// Normalised.
    pub name: String,
    pub extras: BTreeSet<String>,
    specifiers: VersionSpecifiers,
    /// The releases that it admits.
    pub versions: Versions,
    /// It names a URL, and no index.
    pub is_link: bool,
}

/// The releases from `start` up to the next one of its length: 12 is every 12.x.
pub fn series(start: &[u32]) -> Versions {
    let numbers = Vec::from_iter(start.iter().copied().map(u64::from));
    let next = numbers.iter().enumerate().map(|(index, number)| number + u64::from(index + 1 == start.len()));
    Ranges::between(Version::new(&numbers), Version::new(next))
}

impl Requirement {
    pub fn parse(text: &str) -> Option<Self> {
        parse(text).ok().map(|(parsed, _)| Self::new(&parsed))
    }

    pub(super) fn new(parsed: &Parsed) -> Self {
        let specifiers = match &parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(specifiers)) => Some(specifiers.clone()),
            Some(VersionOrUrl::Url(url)) => pin_of_wheel(url.file_name()),
            None => None,
        };
        let specifiers = specifiers.unwrap_or_else(VersionSpecifiers::empty);
        Self {
            name: parsed.name.to_string(),
            extras: parsed.extras.iter().map(ToString::to_string).collect(),
            versions: release_specifiers_to_ranges(specifiers.clone()),
            specifiers,
            is_link: matches!(parsed.version_or_url, Some(VersionOrUrl::Url(_))),
        }
    }

    /// Joins by halves, since each step copies its operands.
    pub fn joined(mut lines: Vec<Self>) -> Option<Self> {
        if lines.len() < 2 {
            return lines.pop();
        }
        let later = Self::joined(lines.split_off(lines.len() / 2))?;
        let mut joined = Self::joined(lines)?;
        joined.extras.extend(later.extras);
        joined.is_link |= later.is_link;
        joined.versions = joined.versions.intersection(&later.versions);
        joined.specifiers = joined.specifiers.into_iter().chain(later.specifiers).collect();
        Some(joined)
    }

    /// Without the specifiers that the others imply.
    pub fn simplified(mut self) -> Self {
        const MOST: usize = 64;
        let mut kept = Vec::from_iter(self.specifiers.iter().cloned());
        // Ranges know no labels and no pre-releases, so such a specifier stays.
        let is_plain = |each: &VersionSpecifier| *each.version() == each.version().only_release();
        for index in (0..kept.len().min(MOST)).rev() {
            let specifier = kept.remove(index);
            let others = release_specifiers_to_ranges(kept.iter().cloned().collect());
            if !is_plain(&specifier) || others != self.versions {
                kept.insert(index, specifier);
            }
        }
        self.specifiers = kept.into_iter().collect();
        self
    }

    pub fn specifier(&self) -> String {
        self.specifiers.to_string().replace(' ', "")
    }

    /// As pip would take it, without the marker.
    pub fn text(&self) -> String {
        self.with_specifier(&self.specifier())
    }

    pub fn with_specifier(&self, specifier: &str) -> String {
        let extras = Vec::from_iter(self.extras.iter().map(String::as_str)).join(",");
        let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
        format!("{}{extras}{specifier}", self.name)
    }

    /// With a further specifier, and those of its own that still matter. Its own go where they contradict.
    pub fn narrowed(&self, specifier: &str) -> String {
        let wanted = specifier.parse().map_or_else(|_| Versions::full(), release_specifiers_to_ranges);
        if self.versions.subset_of(&wanted) {
            return self.text();
        }
        let matters = |own: &&VersionSpecifier| {
            !self.versions.is_disjoint(&wanted)
                && !wanted.subset_of(&release_specifier_to_range((*own).clone()))
        };
        let own = self.specifiers.iter().filter(matters).map(|own| own.to_string().replace(' ', ""));
        self.with_specifier(&Vec::from_iter([specifier.to_string()].into_iter().chain(own)).join(","))
    }

    /// The label of the one build that it asks for, such as `cu128`.
    pub fn local(&self) -> Option<String> {
        let pins = self.specifiers.iter().filter(|specifier| specifier.to_string().starts_with("=="));
        pins.filter_map(|pin| pin.version().local().first()).map(ToString::to_string).next()
    }

    pub fn admits(&self, version: &str) -> bool {
        version.parse().is_ok_and(|version: Version| self.specifiers.contains(&version))
    }

    /// The lower and the upper bound, whether or not they are admitted themselves.
    pub fn bounds(&self) -> [Option<&Version>; 2] {
        let (lower, upper) = self.versions.bounding_range().unwrap_or((Bound::Unbounded, Bound::Unbounded));
        [lower, upper].map(|bound| match bound {
            Bound::Included(version) | Bound::Excluded(version) => Some(version),
            Bound::Unbounded => None,
        })
    }

    /// Whether all that it admits has one major and minor.
    pub fn pins_minor(&self) -> bool {
        self.bounds()[0].is_some_and(|lowest| {
            let number = |index| lowest.release().get(index).map_or(0, |number: &u64| *number as u32);
            self.versions.subset_of(&series(&[number(0), number(1)]))
        })
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| format!("`{text}` is not a requirement such as `name[extra]>=1.2`"))
    }
}

/// A link to a wheel pins the version in its name.
fn pin_of_wheel(name: &str) -> Option<VersionSpecifiers> {
    let version = name.strip_suffix(".whl")?.split('-').nth(1)?.replace("%2B", "+").replace("%2b", "+");
    format!("=={version}").parse().ok()
}
