//! The members that Python would take for extension modules, going by their names.

use foldhash::{HashMap, HashSet};

use super::distribution::Distribution;
use crate::read::elf::{Elf, Kind};
use crate::read::input::{self, Entry, FileType, Metadata, SITE_PACKAGES, Tag};
use crate::support::{file_name, grouped};

pub struct ExtensionModule<'a> {
    pub path: &'a str,
    /// The installed path without its suffix.
    name: &'a str,
    /// What stands before `.so`: `abi3`, `cpython-312-x86_64-linux-gnu`, or nothing.
    pub tag: &'a str,
    /// The index among the distribution's files, if the member is ELF.
    pub file: Option<usize>,
    /// The member's file type, as a phrase, if it is not a library.
    pub content: Option<&'static str>,
    /// Python imports another member in its place.
    pub is_passed_over: bool,
    /// There is a `.py` of its name.
    pub has_source: bool,
    /// The tags of all loadable members of its name.
    pub sibling_tags: Vec<&'a str>,
}

pub fn is_python_tag(tag: &str) -> bool {
    ["abi3", "cpython-", "pypy", "graalpy"].iter().any(|start| tag.starts_with(start))
}

/// The installed path without the suffix, and the suffix's tag.
pub fn split_name(installed: &str) -> Option<(&str, &str)> {
    let name = file_name(installed.strip_suffix(".so")?);
    let (stem, tag) = name.split_once('.').unwrap_or((name, ""));
    let is_module =
        if tag.is_empty() { !stem.starts_with("lib") } else { is_python_tag(tag) && !tag.contains('.') };
    is_module.then(|| (&installed[..installed.len() - file_name(installed).len() + stem.len()], tag))
}

pub fn modules(distribution: &Distribution) -> Vec<ExtensionModule<'_>> {
    let files: HashMap<_, _> =
        distribution.files.iter().enumerate().map(|(at, file)| (&file.installed, at)).collect();
    let entries = &distribution.package.entries;
    let mut modules: Vec<_> = entries
        .iter()
        .filter_map(|entry| module(distribution, entry, files.get(&entry.installed).copied()))
        .collect();
    modules.sort_by_key(|module| module.path);
    let scripts: HashSet<_> =
        entries.iter().filter_map(|entry| entry.installed.strip_suffix(".py")).collect();
    let loadable = modules.iter().filter(|module| module.content.is_none());
    let tags = grouped(loadable.map(|module| (module.name, module.tag)));
    for module in &mut modules {
        module.sibling_tags = tags.get(module.name).cloned().unwrap_or_default();
        module.has_source = scripts.contains(module.name);
        let has_other = module.sibling_tags.iter().any(|tag| *tag != module.tag);
        // Python tries a tagged name before the plain one.
        module.is_passed_over = (module.tag.is_empty() && has_other)
            || (module.is_for_another_system() && (has_other || module.has_source));
    }
    modules
}

fn module<'a>(
    distribution: &'a Distribution,
    entry: &'a Entry,
    file: Option<usize>,
) -> Option<ExtensionModule<'a>> {
    let (name, tag) = split_name(&entry.installed)?;
    let is_wheel = distribution.package.kind == input::PackageKind::Wheel;
    let import_path = if is_wheel { name.strip_prefix(SITE_PACKAGES)? } else { file_name(name) };
    if !import_path.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '/') {
        return None;
    }
    let (content, is_telling) = match file {
        Some(file) => elf_content(&distribution.files[file].elf),
        None => {
            let what = *distribution.non_elf.get(&entry.installed)?;
            (
                Some(what.into()),
                [FileType::Empty, FileType::LfsPointer, FileType::Windows, FileType::MacOs].contains(&what),
            )
        }
    };
    // Many other files are called `name.so`, so only the leftovers of a failed build or checkout count.
    if tag.is_empty() && content.is_some() && !(is_wheel && is_telling) {
        return None;
    }
    Some(ExtensionModule {
        path: &entry.path,
        name,
        tag,
        file,
        content,
        is_passed_over: false,
        has_source: false,
        sibling_tags: Vec::new(),
    })
}

/// The file's kind if it is not a library, and whether a failed build leaves that kind.
fn elf_content(elf: &Elf) -> (Option<&'static str>, bool) {
    (elf.kind.instead_of_library(), matches!(elf.kind, Kind::Object | Kind::DebugInfo))
}

impl ExtensionModule<'_> {
    pub fn is_for_another_system(&self) -> bool {
        self.tag.matches('-').count() > 1 && !self.tag.contains("linux")
    }

    /// A Python that the wheel promises, and that imports no member of this name.
    pub fn unserved_python(&self, wheel: &Metadata) -> Option<String> {
        let is_served = |wanted: &String| self.sibling_tags.iter().any(|tag| imports_suffix(wanted, tag));
        wheel.tags.iter().flat_map(|tag| promised(tag, wheel)).find(|wanted| !is_served(wanted))
    }
}

/// Whether the Python whose own tag starts so, such as `cpython-312`, imports a module with this tag.
pub fn imports_suffix(python: &str, tag: &str) -> bool {
    let is_own = tag.strip_prefix(python).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    is_own || tag.is_empty() || imports_stable_suffix(python, tag)
}

/// Whether the Python whose own suffix starts so imports a suffix of the stable ABI. 3.15 added `abi3t` and
/// the suffixes with a platform, and its free-threaded build dropped `abi3`.
fn imports_stable_suffix(python: &str, suffix: &str) -> bool {
    let Some(release) = python.strip_prefix("cpython-3") else { return false };
    let is_recent = release.trim_end_matches(char::is_alphabetic).parse().is_ok_and(|minor: u32| minor >= 15);
    match suffix.split('-').next() {
        Some("abi3") if is_recent => !release.contains('t'),
        Some("abi3t") => is_recent,
        _ => suffix == "abi3",
    }
}

/// How the suffixes of the Pythons that a tag promises start.
fn promised(tag: &Tag, wheel: &Metadata) -> Vec<String> {
    /// Older suffixes have a further letter.
    const OLDEST_PLAIN_SUFFIX: u32 = 8;
    const FIRST_FREE_THREADED: u32 = 13;
    let suffix = |minor| format!("cpython-3{minor}");
    let is_for = |family: &str| tag.python.starts_with(family);
    let allowed = || tag.minors().filter(|minor| wheel.allows_python(*minor));
    match tag.abi.as_str() {
        "abi3" if is_for("cp3") => allowed().map(suffix).collect(),
        "abi3t" if is_for("cp3") => {
            allowed().filter(|minor| *minor >= FIRST_FREE_THREADED).map(|minor| suffix(minor) + "t").collect()
        }
        "none" if is_for("py3") => allowed().map(suffix).collect(),
        "none" if is_for("cp3") && tag.python != "cp3" => {
            tag.minors().filter(|minor| *minor >= OLDEST_PLAIN_SUFFIX).map(suffix).collect()
        }
        abi if is_for("cp3") && abi.starts_with("cp3") => vec![abi.replace("cp", "cpython-")],
        abi if abi.starts_with("pypy3") || abi.starts_with("graalpy") => vec![abi.replace('_', "-")],
        _ => Vec::new(),
    }
}
