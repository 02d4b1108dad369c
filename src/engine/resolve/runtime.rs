//! The CUDA runtimes that a file uses.

use std::collections::BTreeSet;

use super::resolution::{self, Need};
use crate::read::model::{FileId, PerFile, Set};
use crate::read::scan::cuda::{Identity, Version, libraries};
use crate::support::LibraryName;

pub struct RuntimeUse<'a> {
    pub linkage: RuntimeLinkage,
    /// The DT_NEEDED name, for a shared or vendored runtime.
    pub needed: Option<&'a str>,
    pub version: Option<Version>,
}

#[apply(choice)]
pub enum RuntimeLinkage {
    Shared,
    Vendored,
    Static,
    Itself,
}

pub fn used_by<'a>(set: &Set, file: FileId, needs: &'a [Need]) -> Vec<RuntimeUse<'a>> {
    let mut runtimes: Vec<_> = needs.iter().filter_map(|need| shared(set, file, need)).collect();
    let cuda = &set[file].cuda;
    let own = |linkage| RuntimeUse { linkage, needed: None, version: cuda.runtime_version };
    if cuda.static_runtime {
        runtimes.push(own(RuntimeLinkage::Static));
    } else if cuda.identity == Some(Identity::Runtime) {
        runtimes.push(own(RuntimeLinkage::Itself));
    }
    runtimes
}

fn shared<'a>(set: &Set, file: FileId, need: &'a Need) -> Option<RuntimeUse<'a>> {
    let bundled = need.resolution.bundled().map(|library| &set[library].cuda);
    let bundled = bundled.filter(|cuda| cuda.identity == Some(Identity::Runtime));
    if bundled.is_none() && !libraries::is_runtime(&need.name) {
        return None;
    }
    let name = LibraryName::parse(&need.name);
    // Behind a bare `libcudart.so`, the imports' version still names the major.
    let mut versions = set[file].elf.version_needs.iter().filter(|version| version.library == need.name);
    let major = name.major().or_else(|| versions.find_map(|need| LibraryName::parse(&need.version).major()));
    let named = major.map(|major| Version { major, minor: None });
    let is_vendored = bundled.is_some() || name.hashed;
    Some(RuntimeUse {
        linkage: if is_vendored { RuntimeLinkage::Vendored } else { RuntimeLinkage::Shared },
        needed: Some(&need.name),
        version: bundled.and_then(|cuda| cuda.runtime_version).or(named),
    })
}

/// Spreads each major from the files that need it to the files that load those.
pub fn loaded_majors(set: &Set, needs: &PerFile<Vec<Need>>) -> PerFile<BTreeSet<u32>> {
    let (loaders, mut pending) = (resolution::loaders(needs), Vec::new());
    for (file, needs) in needs.entries() {
        pending.extend(needs.iter().filter_map(|need| Some((file, shared(set, file, need)?.version?.major))));
    }
    let mut majors = set.per_file(|_, _| BTreeSet::new());
    while let Some((file, major)) = pending.pop() {
        if majors[file].insert(major) {
            pending.extend(loaders[file].iter().map(|&loader| (loader, major)));
        }
    }
    majors
}
