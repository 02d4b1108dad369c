//! The distributions under the paths of a command line, read one at a time so that memory stays flat.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::distribution::{Distribution, Reading};
use super::module;
use crate::input::{Kind, Package, Packages};
use crate::scan::cuda::libraries;
use crate::support::error::Obstacle;
use crate::support::gaps::{Gaps, Skip};

pub struct Inputs<'a> {
    reading: &'a Reading<'a>,
    arguments: VecDeque<Argument<'a>>,
}

struct Argument<'a> {
    path: &'a Path,
    packages: Packages<'a>,
    /// Whether the report has something to say about it.
    is_accounted_for: bool,
}

impl<'a> Inputs<'a> {
    pub fn new(paths: &'a [PathBuf], reading: &'a Reading<'a>) -> Self {
        let (mut seen, mut arguments) = (HashSet::new(), VecDeque::new());
        for path in paths {
            if seen.insert(path) {
                let packages = Packages::under(path, reading.limits);
                arguments.push_back(Argument { path, packages, is_accounted_for: false });
            }
        }
        Self { reading, arguments }
    }

    /// The next one that holds something to judge. What is passed over on the way goes into `gaps`.
    pub fn next(&mut self, gaps: &mut Gaps) -> Option<Distribution> {
        loop {
            let argument = self.arguments.front_mut()?;
            let refused_before = gaps.unreadable.len();
            let package = argument.packages.next(gaps);
            let is_exhausted = package.is_none();
            argument.is_accounted_for |= package.as_ref().is_some_and(|package| package.kind != Kind::Folder);
            let distribution = package.and_then(|package| read(package, self.reading, gaps));
            argument.is_accounted_for |= distribution.is_some() || gaps.unreadable.len() > refused_before;
            if distribution.is_some() {
                return distribution;
            }
            if is_exhausted {
                if !argument.is_accounted_for {
                    let reason = "nothing to check: it holds no wheel and no ELF file";
                    gaps.refuse(
                        &argument.path.to_string_lossy(),
                        None,
                        Obstacle::NothingToCheck.because(reason),
                    );
                }
                self.arguments.pop_front();
            }
        }
    }
}

fn read(package: Package, reading: &Reading, gaps: &mut Gaps) -> Option<Distribution> {
    if let Some(system) = package.wheel.other_system() {
        gaps.skip(&package.name, None, Skip::OtherSystem, format!("{system} wheel"));
        return None;
    }
    let distribution = Distribution::read(package, reading, gaps);
    let mut unloadable = module::modules(&distribution);
    unloadable.retain(|module| module.content.is_some() && !module.is_passed_over);
    let unloadable: HashSet<_> = unloadable.iter().map(|module| module.path).collect();
    let impostors =
        distribution.package.entries.iter().filter(|entry| !unloadable.contains(entry.path.as_str()));
    let impostors =
        impostors.filter_map(|entry| Some((&entry.path, distribution.impostors.get(&entry.installed)?)));
    for (path, what) in BTreeMap::from_iter(impostors) {
        gaps.skip(&distribution.package.name, Some(path), Skip::NotElf, format!("not ELF: it is {what}"));
    }
    let mut opened = distribution.scripts.iter().flat_map(|(_, script)| &script.bare_names);
    let opens_nvidia =
        distribution.package.kind == Kind::Wheel && opened.any(|stem| libraries::by_stem(stem).is_some());
    if !distribution.files.is_empty() || !unloadable.is_empty() || opens_nvidia {
        return Some(distribution);
    }
    let Package { name, kind, .. } = &distribution.package;
    if *kind == Kind::Wheel && gaps.unreadable.iter().all(|note| note.input != *name) {
        gaps.skip(name, None, Skip::NoElfFile, "the wheel holds no ELF file");
    }
    None
}
