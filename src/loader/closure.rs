//! What a file brings into a process, directly and through the libraries that it loads.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Links, Need, Reach};
use crate::scan::cuda::libraries;
use crate::scan::cuda::{Identity, Version};
use crate::support::library_name::LibraryName;

pub struct RuntimeUse<'a> {
    pub linkage: &'static str,
    /// The DT_NEEDED name, for a shared or vendored runtime.
    pub needed: Option<&'a str>,
    pub version: Option<Version>,
}

/// A file's direct and indirect dependencies.
#[derive(Default)]
pub struct Closure<'a> {
    /// Bundled files, the first being the file itself.
    pub files: Vec<usize>,
    pub stems: HashSet<&'a str>,
    /// Whether it holds an outside library whose own dependencies are unknown.
    pub is_open: bool,
}

impl<'a> Links<'a> {
    pub fn runtimes(&self, index: usize) -> Vec<RuntimeUse<'a>> {
        let cuda = &self.facts.files[index].cuda;
        let own = [(cuda.static_runtime, "static"), (cuda.identity == Some(Identity::Runtime), "itself")];
        let own = own.into_iter().filter(|(holds, _)| *holds);
        let own = own.map(|(_, linkage)| RuntimeUse { linkage, needed: None, version: cuda.runtime_version });
        self.needs[index].iter().filter_map(|need| self.shared_runtime(index, need)).chain(own).collect()
    }

    fn shared_runtime(&self, index: usize, need: &Need<'a>) -> Option<RuntimeUse<'a>> {
        let name = LibraryName::parse(need.name);
        let bundled = need.reach.bundled().map(|library| &self.facts.files[library].cuda);
        let bundled = bundled.filter(|cuda| cuda.identity == Some(Identity::Runtime));
        if bundled.is_none() && !libraries::is_runtime(&name) {
            return None;
        }
        // Behind a bare `libcudart.so`, the imports' version still names the major.
        let versions =
            self.facts.files[index].elf.version_needs.iter().filter(|version| version.library == need.name);
        let major = name
            .major()
            .or_else(|| versions.filter_map(|need| LibraryName::parse(&need.version).major()).next());
        let version = bundled
            .and_then(|cuda| cuda.runtime_version)
            .or(major.map(|major| Version { major, minor: None }));
        let linkage = if bundled.is_some() || name.hashed { "vendored" } else { "shared" };
        Some(RuntimeUse { linkage, needed: Some(need.name), version })
    }

    pub fn closure(&self, index: usize) -> Closure<'a> {
        let mut closure = Closure { files: vec![index], ..Closure::default() };
        let mut seen = HashSet::from([index]);
        let mut next = 0;
        while let Some(&current) = closure.files.get(next) {
            next += 1;
            for need in &self.needs[current] {
                let stem = LibraryName::parse(need.name).stem;
                closure.stems.insert(stem);
                match (&need.reach, libraries::by_stem(stem)) {
                    (Reach::Bundled(library, _), _) => {
                        closure.files.extend(seen.insert(*library).then_some(library))
                    }
                    (_, Some(library)) => closure.stems.extend(library.links.iter().map(String::as_str)),
                    (Reach::System, _) => {}
                    _ => closure.is_open |= !stem.starts_with("libpython"),
                }
            }
        }
        closure
    }
}

/// Spreads each major from the files that need it to the files that load those.
pub(super) fn loaded_runtime_majors(links: &Links) -> Vec<BTreeSet<u32>> {
    let mut loaders = HashMap::<usize, Vec<usize>>::new();
    let mut pending = Vec::new();
    for (index, needs) in links.needs.iter().enumerate() {
        for need in needs {
            need.reach
                .bundled()
                .into_iter()
                .for_each(|library| loaders.entry(library).or_default().push(index));
            pending.extend(
                links.shared_runtime(index, need).and_then(|runtime| Some((index, runtime.version?.major))),
            );
        }
    }
    let mut majors = vec![BTreeSet::new(); links.needs.len()];
    while let Some((index, major)) = pending.pop() {
        if majors[index].insert(major) {
            pending.extend(loaders.get(&index).into_iter().flatten().map(|&loader| (loader, major)));
        }
    }
    majors
}
