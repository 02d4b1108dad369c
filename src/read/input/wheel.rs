//! The layout of a wheel, and where its members get installed.

use super::entry::Entry;
use crate::support::{has_suffix, normalise};

/// Stands for `lib/python3.N/site-packages` of any N.
pub const SITE_PACKAGES: &str = "lib/python3/site-packages";

/// The files of this name in the top-level `.dist-info` folders. A wheel should have one such folder.
pub fn dist_info_files<'a>(entries: &'a [Entry], name: &str) -> impl Iterator<Item = &'a Entry> {
    entries.iter().filter(move |entry| {
        entry.path.split_once('/').is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == name)
    })
}

/// For `pkg-1.0.data/platlib/x`, the scheme `platlib` and the rest `x`.
pub fn data_scheme(path: &str) -> Option<(&str, &str)> {
    path.split_once('/').filter(|(top, _)| top.ends_with(".data"))?.1.split_once('/')
}

pub fn installed_path(path: &str) -> String {
    let (base, rest) = match data_scheme(path) {
        Some(("platlib" | "purelib", rest)) => (SITE_PACKAGES, rest),
        Some(("scripts", rest)) => ("bin", rest),
        Some(("headers", rest)) => ("include", rest),
        Some(("data", rest)) => ("", rest),
        _ => (SITE_PACKAGES, path),
    };
    normalise(&[base, "/", rest].concat()).unwrap_or_default()
}

pub fn has_wheel_suffix(name: &str) -> bool {
    has_suffix(name, ".whl")
}

/// The parts of a well-formed wheel file name.
#[derive(Clone)]
pub struct WheelName {
    pub project: String,
    pub version: String,
    pub build_tag: Option<String>,
    /// The compressed tag set.
    pub tags: String,
    /// PEP 825's label, which follows the tags.
    pub variant_label: Option<String>,
}

impl WheelName {
    pub(super) fn parse(name: &str, is_platform: fn(&str) -> bool) -> Option<Self> {
        let stem = name.rsplit_once('.').filter(|_| has_wheel_suffix(name))?.0;
        let parts = Vec::from_iter(stem.split('-'));
        let is_last_tag = |part: &str| part.split('.').all(is_platform);
        let (variant_label, parts) = match parts.split_last()? {
            (last, rest) if !is_last_tag(last) => (Some(last.to_string()), rest),
            _ => (None, &parts[..]),
        };
        let [project, version, ref build_tag @ .., python, abi, platform] = parts[..] else { return None };
        (build_tag.len() < 2 && python.starts_with(char::is_alphabetic) && is_last_tag(platform)).then(|| {
            Self {
                project: project.into(),
                // As curl saves it.
                version: version.replace("%2B", "+"),
                build_tag: build_tag.first().map(|tag| tag.to_string()),
                tags: [python, abi, platform].join("-"),
                variant_label,
            }
        })
    }
}
