//! Python's own symbols.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::answer::{Answer, Provider};
use crate::engine::loader::Loader;
use crate::read::model::module::{imports_suffix, split_name};
use crate::read::model::{Distribution, FileId, Set};
use crate::support::{listing, runs};

/// Whether a name has a prefix of CPython's API or of another implementation's.
pub fn is_python_symbol(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"_").unwrap_or(name);
    ["Py", "PY_", "pypy", "GraalPy"].iter().any(|start| name.starts_with(start.as_bytes()))
}

/// The release that added a name to the stable ABI.
pub fn stable_since(name: &[u8]) -> Option<(u32, u32)> {
    static STABLE: LazyLock<HashMap<&[u8], &str>> = LazyLock::new(|| {
        let lines = listing::lines(include_str!("../../../data/stable-abi.txt"));
        lines.into_iter().map(|(_, name, since)| (name.as_bytes(), since)).collect()
    });
    listing::release(STABLE.get(name)?)
}

/// The lines of `data/python-symbols.txt` under one heading.
fn listed(heading: &str) -> impl Iterator<Item = &'static str> {
    let lines = listing::lines(include_str!("../../../data/python-symbols.txt"));
    lines.into_iter().filter(move |(own, ..)| *own == heading).map(|(_, word, _)| word)
}

/// The builds of CPython that export a name, such as `Python 3.8 to 3.12`.
pub fn pythons_with(name: &str) -> Option<String> {
    static BUILDS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let lines = listing::lines(include_str!("../../../data/python-builds.txt"));
        lines.into_iter().map(|(_, name, builds)| (name, builds)).collect()
    });
    static RELEASES: LazyLock<Vec<&str>> = LazyLock::new(|| listed("releases").collect());
    let builds = Vec::from_iter(BUILDS.get(name)?.split_whitespace());
    let marked = || RELEASES.iter().map(|release| (*release, builds.is_empty() || builds.contains(release)));
    Some(match marked().filter(|(_, has_it)| *has_it).count() {
        0 => "free-threaded builds of Python".into(),
        count if count == RELEASES.len() => format!("every Python from {}", runs(marked())),
        _ => format!("Python {}", runs(marked())),
    })
}

/// The Pythons that a distribution is built for.
pub struct Pythons {
    /// Every one is a release of CPython that `data/python-symbols.txt` covers.
    are_listed: bool,
}

impl Pythons {
    /// Goes by the tags and the modules' suffixes.
    pub fn of(distribution: &Distribution) -> Self {
        static RELEASES: LazyLock<Vec<String>> =
            LazyLock::new(|| listed("releases").map(|each| each.replace('.', "")).collect());
        let is_listed = |digits: Option<&str>| {
            digits.is_some_and(|digits| RELEASES.iter().any(|each| each == digits.trim_end_matches('t')))
        };
        let tags = distribution.package.metadata.tags.iter().filter(|tag| tag.abi != "none");
        let by_tag = tags.map(|tag| match tag.abi.starts_with("abi3") {
            true => tag.minors().any(|minor| is_listed(Some(&format!("3{minor}")))),
            false => is_listed(tag.abi.strip_prefix("cp")),
        });
        let suffixes = distribution.files.iter().filter_map(|file| Some(split_name(&file.installed)?.1));
        let by_suffix = suffixes
            .filter(|suffix| !suffix.is_empty() && !suffix.starts_with("abi3"))
            .map(|suffix| is_listed(suffix.strip_prefix("cpython-").and_then(|rest| rest.split('-').next())));
        Self { are_listed: by_tag.chain(by_suffix).reduce(|a, b| a && b).unwrap_or(false) }
    }
}

impl Provider for Pythons {
    fn has_library(&self, name: &str) -> Answer {
        Answer::yes_if(["libpython2", "libpython3"].iter().any(|start| name.starts_with(start)))
    }

    /// Other libraries have names that start with `Py` too, such as NumPy's `PyArray_API`.
    fn has_symbol(&self, name: &[u8]) -> Answer {
        static EXPORTED: LazyLock<HashSet<&[u8]>> =
            LazyLock::new(|| listed("exported").map(str::as_bytes).collect());
        // The first two change between patch releases, and the others are not CPython's.
        const UNLISTED: [&str; 5] = ["_", "PyUnstable_", "PyPy", "pypy", "GraalPy"];
        match is_python_symbol(name) {
            false => Answer::No,
            true if !self.are_listed || UNLISTED.iter().any(|start| name.starts_with(start.as_bytes())) => {
                Answer::Unknown
            }
            true => Answer::yes_if(EXPORTED.contains(name)),
        }
    }
}

/// The names of Python's that the machine's own interpreter exports, itself or through libpython.
pub struct InterpreterSymbols<'a>(foldhash::HashSet<&'a [u8]>);

impl<'a> InterpreterSymbols<'a> {
    pub fn of(loader: &'a Loader) -> Self {
        let exports = loader.global.iter().flat_map(|&file| loader.set[file].elf.symbols.exports());
        Self(exports.map(|symbol| symbol.name).filter(|name| is_python_symbol(name)).collect())
    }

    /// `None` where the interpreter was not read, and for a module that is named for another Python.
    pub fn has_symbol(&self, set: &Set, importer: FileId, name: &[u8]) -> Option<bool> {
        if !is_python_symbol(name) || !self.0.contains(&b"Py_Initialize"[..]) {
            return None;
        }
        let is_imported = |tag: &str| {
            let python = set.package_of(importer).metadata.installed_for.as_ref();
            python.is_none_or(|python| imports_suffix(&python.abi.replace("cp", "cpython-"), tag))
        };
        let has_it = self.0.contains(name);
        (has_it || split_name(&set[importer].installed).is_none_or(|(_, tag)| is_imported(tag)))
            .then_some(has_it)
    }
}
