//! What each release provides. `data/torch/symbols.txt.xz` is inflated when the first symbol is looked up.

use std::hash::BuildHasher;
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use liblzma::bufread::XzDecoder;

use super::api::API;
use super::releases::{Release, ReleaseSet};
use crate::engine::provider::answer::{Answer, Provider};
use crate::engine::provider::dependency::Dependency;
use crate::engine::provider::packages::with_library;
use crate::read::requirements::Requirement;
use crate::support::LibraryName;

const SYMBOLS: &[u8] = include_bytes!("../../../../data/torch/symbols.txt.xz");

/// The names take over 50 MB, so only a hash of each is kept.
fn key(name: &[u8]) -> u64 {
    FixedState::default().hash_one(name)
}

/// The releases that export a name. The index has only names for which `Api::may_have_symbol` holds.
pub fn exporters(name: &[u8]) -> ReleaseSet {
    static INDEX: LazyLock<HashMap<u64, ReleaseSet>> = LazyLock::new(|| read().expect("the index is valid"));
    INDEX.get(&key(name)).copied().unwrap_or_default()
}

fn read() -> Option<HashMap<u64, ReleaseSet>> {
    let (mut index, mut parsed) = (HashMap::default(), HashMap::<String, ReleaseSet>::default());
    for line in BufReader::with_capacity(1 << 16, XzDecoder::new(SYMBOLS)).lines() {
        let line = line.ok()?;
        let (name, runs) = line.split_once(' ')?;
        if !parsed.contains_key(runs) {
            let releases = runs.split(' ').try_fold(ReleaseSet::default(), |all, run| {
                let (first, last) = run.split_once('-')?;
                Some(all | ReleaseSet::between(first, last)?)
            });
            parsed.insert(runs.into(), releases?);
        }
        index.insert(key(name.as_bytes()), parsed[runs]);
    }
    Some(index)
}

impl Provider for Release {
    fn has_library(&self, name: &str) -> Answer {
        let dependencies = self.requires.iter().filter_map(|line| Requirement::parse(line));
        let library = LibraryName::parse(name);
        Answer::yes_if(match API.has_library(library.stem) {
            true => self.libraries.iter().any(|own| own == name),
            false if with_library(library.stem).is_none() => false,
            false => dependencies.map(Dependency::new).any(|each| each.supplies(&library)),
        })
    }

    fn has_symbol(&self, name: &[u8]) -> Answer {
        match API.may_have_symbol(name) {
            true => Answer::yes_if(exporters(name).iter().any(|each| each.version == self.version)),
            false => Answer::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_is_small_and_has_only_names_that_are_looked_up() {
        assert!(SYMBOLS.len() < 2 << 20);
        for line in BufReader::new(XzDecoder::new(SYMBOLS)).lines().map(Result::unwrap) {
            let name = line.split(' ').next().unwrap().as_bytes();
            assert!(API.may_have_symbol(name) && !exporters(name).is_empty(), "{line}");
        }
    }

    #[test]
    fn each_release_installs_the_runtime_of_its_cuda() {
        for release in ReleaseSet::all().iter() {
            let majors = [(11, "libcudart.so.11.0"), (12, "libcudart.so.12"), (13, "libcudart.so.13")];
            for (major, name) in majors {
                assert_eq!(release.has_library(name) == Answer::Yes, release.cuda_major() == Some(major));
            }
        }
    }
}
