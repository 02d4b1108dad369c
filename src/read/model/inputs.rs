//! The distributions under the paths of a command line. Only a few are open at once, so memory stays flat.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::distribution::Distribution;
use super::member::Reading;
use super::module;
use super::reader::read_each;
use crate::read::input::{Package, PackageKind, Packages, is_loose_file};
use crate::read::scan::cuda::libraries;
use crate::support::{ErrorKind, Skip, Unchecked};

/// One attempt to open a package under a path.
struct Attempt<'a> {
    path: &'a Path,
    unchecked: Unchecked,
    found: Option<PackageKind>,
}

/// Calls `look` for each distribution that has something to check, in order. The rest is noted in
/// `unchecked`.
pub fn for_each_input(
    paths: &[PathBuf],
    reading: &Reading,
    unchecked: &mut Unchecked,
    mut look: impl FnMut(Distribution, &mut Unchecked),
) {
    for_each_distribution(paths, reading, unchecked, |distribution, is_due, unchecked| {
        if is_due {
            look(distribution, unchecked);
        }
    });
}

/// As `for_each_input`, and also for the other distributions. The flag says whether there is something to
/// check.
pub fn for_each_distribution(
    paths: &[PathBuf],
    reading: &Reading,
    unchecked: &mut Unchecked,
    mut look: impl FnMut(Distribution, bool, &mut Unchecked),
) {
    let is_joined = |path: &&Path| reading.joins_files && paths.len() > 1 && is_loose_file(path);
    let (files, others): (Vec<_>, Vec<_>) = paths.iter().map(PathBuf::as_path).unique().partition(is_joined);
    let joined = files.first().map(|first| (*first, Packages::of_files(&files, reading.limits)));
    let others = others.into_iter().map(|path| (path, Packages::under(path, reading.limits)));
    let steps = joined.into_iter().chain(others).flat_map(|(path, packages)| steps(path, packages));
    // Whether the report has something to say about the current path.
    let mut is_accounted_for = false;
    read_each(steps, rayon::current_num_threads(), reading, |distribution, of_members, mut step| {
        step.unchecked.absorb(of_members);
        let is_due =
            distribution.as_ref().is_some_and(|each| has_something_to_check(each, &mut step.unchecked));
        is_accounted_for |= step.found.is_some_and(|kind| kind != PackageKind::Folder)
            || is_due
            || !step.unchecked.unreadable.is_empty();
        unchecked.absorb(step.unchecked);
        if let Some(distribution) = distribution {
            look(distribution, is_due, unchecked);
        }
        if step.found.is_none() && !std::mem::take(&mut is_accounted_for) {
            let reason = "nothing to check: it holds no wheel and no ELF file";
            unchecked.refuse(&step.path.to_string_lossy(), None, ErrorKind::NothingToCheck.because(reason));
        }
    });
}

/// The last finds nothing.
fn steps<'a>(path: &'a Path, packages: Packages<'a>) -> impl Iterator<Item = (Option<Package>, Attempt<'a>)> {
    let mut packages = Some(packages);
    std::iter::from_fn(move || {
        let mut unchecked = Unchecked::default();
        let mut package = packages.as_mut()?.next(&mut unchecked);
        let found = package.as_ref().map(|package| package.kind);
        match package.as_ref().map(|package| (&package.name, package.metadata.other_system())) {
            Some((name, Some(system))) => {
                unchecked.skip(name, None, Skip::OtherSystem, format!("{system} wheel"));
                package = None;
            }
            Some(_) => {}
            None => packages = None,
        }
        Some((package, Attempt { path, unchecked, found }))
    })
}

fn has_something_to_check(distribution: &Distribution, unchecked: &mut Unchecked) -> bool {
    // A distribution with an ELF file is checked anyway. Its modules matter here only if some are not ELF.
    let is_plain = !distribution.files.is_empty() && distribution.non_elf.is_empty();
    let mut unloadable = if is_plain { Vec::new() } else { module::modules(distribution) };
    unloadable.retain(|module| module.content.is_some() && !module.is_passed_over);
    let unloadable: HashSet<_> = unloadable.iter().map(|module| module.path).collect();
    let non_elf =
        distribution.package.entries.iter().filter(|entry| !unloadable.contains(entry.path.as_str()));
    let non_elf =
        non_elf.filter_map(|entry| Some((&entry.path, distribution.non_elf.get(&entry.installed)?)));
    for (path, what) in BTreeMap::from_iter(non_elf) {
        unchecked.skip(
            &distribution.package.name,
            Some(path),
            Skip::NotElf,
            format!("not ELF: it is {what}"),
        );
    }
    let mut opened = distribution.bare_names.iter().flat_map(|(_, stems)| stems);
    let opens_nvidia = distribution.package.kind == PackageKind::Wheel
        && opened.any(|stem| libraries::by_stem(stem).is_some());
    if !distribution.files.is_empty() || !unloadable.is_empty() || opens_nvidia {
        return true;
    }
    let Package { name, kind, .. } = &distribution.package;
    if *kind == PackageKind::Wheel && unchecked.unreadable.iter().all(|note| note.input != *name) {
        unchecked.skip(name, None, Skip::NoElfFile, "the wheel holds no ELF file");
    }
    false
}
