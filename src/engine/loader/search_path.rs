//! Splits RPATH and RUNPATH into entries, and says how the loader takes each.

use std::ops::Range;
use std::path::Path;

use super::libc::Libc;
use crate::read::elf::Elf;
use crate::read::input::SITE_PACKAGES;

#[apply(choice)]
pub enum PathKind {
    Absolute,
    Origin,
    /// Taken from the working directory.
    Relative,
    /// Also the working directory.
    Empty,
}

#[apply(choice)]
pub enum PathTag {
    #[strum(to_string = "RPATH")]
    Rpath,
    #[strum(to_string = "RUNPATH")]
    Runpath,
}

impl PathKind {
    pub fn of(path: &str, libc: Libc) -> Self {
        match path {
            "" => Self::Empty,
            _ if after_origin(path, libc).is_some() => Self::Origin,
            _ if path.starts_with('/') => Self::Absolute,
            _ => Self::Relative,
        }
    }
}

pub struct SearchEntry<'a> {
    pub tag: PathTag,
    /// The tag's whole string.
    pub list: &'a str,
    pub range: Range<usize>,
    pub kind: PathKind,
    /// False for an entry that this loader never searches.
    pub searched: bool,
}

impl<'a> SearchEntry<'a> {
    pub fn text(&self) -> &'a str {
        &self.list[self.range.clone()]
    }
}

pub fn entries(elf: &Elf, libc: Libc) -> impl Iterator<Item = SearchEntry<'_>> {
    let lists = [(PathTag::Rpath, &elf.rpath, elf.runpath.is_none()), (PathTag::Runpath, &elf.runpath, true)];
    lists.into_iter().flat_map(move |(tag, list, live)| {
        let list = list.as_deref().unwrap_or_default();
        let voided = libc == Libc::Musl
            && list.match_indices('$').any(|(at, _)| after_origin(&list[at..], libc).is_none());
        let mut start = 0;
        list.split(':').filter(|_| !list.is_empty()).map(move |entry| {
            let range = start..start + entry.len();
            start = range.end + 1;
            let searched = live && !voided && !(libc == Libc::Musl && entry.is_empty());
            SearchEntry { tag, list, range, kind: PathKind::of(entry, libc), searched }
        })
    })
}

/// A path that starts with `$ORIGIN`, as it reads for a file in the folder `origin`.
pub fn expand(path: &str, origin: &str, libc: Libc) -> Option<String> {
    after_origin(path, libc).map(|rest| format!("{origin}{rest}"))
}

/// The entry that leads from one installed folder to another. None crosses the edge of site-packages, whose
/// path depends on the Python.
pub fn entry_between(origin: &str, folder: &str) -> Option<String> {
    let way = pathdiff::diff_paths(Path::new("/").join(folder), Path::new("/").join(origin))?;
    let way = way.to_str()?;
    let is_stable = origin.starts_with(SITE_PACKAGES) == folder.starts_with(SITE_PACKAGES);
    (is_stable && !way.contains([':', '$'])).then(|| format!("$ORIGIN/{way}").trim_end_matches('/').into())
}

fn after_origin(path: &str, libc: Libc) -> Option<&str> {
    let path = path.trim_start_matches('/');
    let continues_name = |rest: &&str| rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let unbraced = path.strip_prefix("$ORIGIN").filter(|rest| libc == Libc::Musl || !continues_name(rest));
    unbraced.or_else(|| path.strip_prefix("${ORIGIN}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_taken_as_the_loader_takes_them() {
        for entry in ["$ORIGIN", "${ORIGIN}foo", "/$ORIGIN/lib", "$ORIGIN.libs"] {
            assert_eq!(PathKind::of(entry, Libc::Glibc), PathKind::Origin, "{entry}");
        }
        for entry in [".", "~/lib", "$origin", "'$ORIGIN'", "\\$ORIGIN", " $ORIGIN", "$ORIGINfoo", "$LIB"] {
            assert_eq!(PathKind::of(entry, Libc::Glibc), PathKind::Relative, "{entry}");
        }
        assert_eq!(PathKind::of("$ORIGINfoo", Libc::Musl), PathKind::Origin);
        assert_eq!(PathKind::of("/../lib", Libc::Glibc), PathKind::Absolute);
    }
}
