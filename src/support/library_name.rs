//! The parts of a shared library's file name.

use crate::support::pattern::file_name;

/// `libcudart-2ddabd41.so.11.0` has the stem `libcudart` and the version `11.0`, and is hashed.
#[derive(Debug, PartialEq)]
pub struct LibraryName<'a> {
    pub stem: &'a str,
    pub version: &'a str,
    pub hashed: bool,
}

impl<'a> LibraryName<'a> {
    pub fn parse(path: &'a str) -> Self {
        let name = file_name(path);
        let (whole_stem, version) =
            name.split_once(".so.").unwrap_or_else(|| (name.strip_suffix(".so").unwrap_or(name), ""));
        let mut stem = whole_stem;
        // auditwheel appends `-HASH`, once for each repair; PyTorch's scripts append `.HASH`.
        while let Some((rest, _)) = stem.rsplit_once(['-', '.']).filter(|(_, last)| is_vendoring_hash(last)) {
            stem = rest;
        }
        Self { stem, version, hashed: stem.len() != whole_stem.len() }
    }

    /// A glob.
    pub fn any_version(&self) -> String {
        format!("{}.so*", self.stem)
    }

    pub fn major(&self) -> Option<u32> {
        self.version.split('.').next()?.parse().ok()
    }
}

pub fn stem_of(path: &str) -> &str {
    LibraryName::parse(path).stem
}

pub fn is_vendoring_hash(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether a path is named as a shared library, whatever it holds.
pub fn is_library_path(path: &str) -> bool {
    let numbered =
        |(_, version): (&str, &str)| version.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    path.ends_with(".so") || file_name(path).split_once(".so.").is_some_and(numbered)
}

/// Whether a path is named as a shared library, or as one with a version such as `.so.0.3.p1`.
pub fn may_be_library(path: &str) -> bool {
    let is_versioned = |(_, version): (&str, &str)| version.starts_with(|c: char| c.is_ascii_digit());
    path.ends_with(".so") || file_name(path).split_once(".so.").is_some_and(is_versioned)
}

/// Equal for files that are builds of one thing, such as `core6.so` and `core7.so`.
pub fn without_digits(path: &str) -> String {
    path.replace(char::is_numeric, "")
}

/// Drops the parts of a path that a release changes: those that start with a digit, and vendoring hashes.
pub fn without_versions(path: &str) -> String {
    let is_versioned = |part: &str| {
        let number = ["v", "dev", "post"].iter().fold(part, |part, prefix| part.trim_start_matches(prefix));
        number.starts_with(|c: char| c.is_ascii_digit()) || is_vendoring_hash(part)
    };
    let component = |name: &str| {
        let name = if name.ends_with(".data") { ".data" } else { name };
        let parts = name.split(['-', '.']).enumerate().filter(|(at, part)| *at == 0 || !is_versioned(part));
        parts
            .map(|(_, part)| if part.bytes().all(|byte| byte.is_ascii_digit()) { "" } else { part })
            .collect::<Vec<_>>()
            .join(".")
    };
    path.split('/').map(component).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendoring_hashes_are_not_part_of_the_stem() {
        for (name, stem, major, hashed) in [
            ("libcudart.so.11.0", "libcudart", Some(11), false),
            ("a/libcudart-2ddabd41.so.12", "libcudart", Some(12), true),
            ("libcudart.faf08d9a.so.13", "libcudart", Some(13), true),
            ("libcudart-2ddabd41-00ffab12.so.12.9.79", "libcudart", Some(12), true),
            ("libnvidia-ml.so", "libnvidia-ml", None, false),
        ] {
            let parsed = LibraryName::parse(name);
            assert_eq!((parsed.stem, parsed.major(), parsed.hashed), (stem, major, hashed), "{name}");
        }
    }
}
