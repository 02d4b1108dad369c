//! Globs, as flags, config files, rules and data files write them.

use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub struct Pattern(glob::Pattern);

impl Pattern {
    /// Matches this text alone.
    pub fn literal(text: &str) -> Self {
        Self(glob::Pattern::new(&glob::Pattern::escape(text)).unwrap_or_default())
    }

    /// Matches the whole text. `*` crosses `/`.
    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// Matches the whole path, or a tail of it that starts after a `/`.
    pub fn matches_path(&self, path: &str) -> bool {
        self.matches(path) || path.match_indices('/').any(|(slash, _)| self.matches(&path[slash + 1..]))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        glob::Pattern::new(text).map(Self).map_err(|error| format!("`{text}` is not a glob: {}", error.msg))
    }
}

crate::support::document::deserialize_from_text!(Pattern, "string");

/// The last component of a `/`-separated path.
pub fn file_name(path: &str) -> &str {
    last_slash(path).map_or(path, |slash| &path[slash + 1..])
}

/// All but the last component of a `/`-separated path.
pub fn folder_of(path: &str) -> &str {
    &path[..last_slash(path).unwrap_or(0)]
}

fn last_slash(path: &str) -> Option<usize> {
    path.bytes().rposition(|byte| byte == b'/')
}

/// Removes `.` and `..` from a relative path. `None` if it leads above its start.
pub fn normalise(path: &str) -> Option<String> {
    // Nearly every member of a wheel takes this way, which is far faster than splitting.
    if !(path.starts_with(['/', '.']) || path.ends_with('/') || path.contains("/.") || path.contains("//")) {
        return Some(path.into());
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// In any letter case.
pub fn has_suffix(name: &str, suffix: &str) -> bool {
    let start = name.len().checked_sub(suffix.len());
    start.and_then(|start| name.get(start..)).is_some_and(|end| end.eq_ignore_ascii_case(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_normal_path_has_no_empty_part_and_no_dots() {
        for path in ["a/b", "/a/b", "./a/b", "a//b", "a/./b", "a/b/", "a/b/.", "a/c/../b", "a/b/c/.."] {
            assert_eq!(normalise(path).unwrap(), "a/b", "{path}");
        }
        for path in ["", ".a/..b/c.", "a../b"] {
            assert_eq!(normalise(path).unwrap(), path);
        }
        assert_eq!(["..", "../a", "a/../.."].map(normalise), [None, None, None]);
    }
}
