//! Reads the wheels and environments that `--with` or `doctor` names, and chooses what gets installed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use crate::read::input::environment::{self, Environment, PathBase};
use crate::read::input::{Metadata, Package, PackageKind, Packages, TargetSystem, is_conda_package};
use crate::read::model::{Distribution, Reading, Set, read_all};
use crate::support::{ErrorKind, Skip, Unchecked, first_few, may_be_library};

/// In the order of installation.
pub struct Neighbours(Vec<Rc<Distribution>>);

impl Neighbours {
    pub fn read(
        paths: &[PathBuf],
        system: &TargetSystem,
        reading: &Reading,
        unchecked: &mut Unchecked,
    ) -> Self {
        let mut packages = Vec::new();
        for path in paths {
            let (before, refused) = (packages.len(), unchecked.unreadable.len());
            match Environment::at(path, system) {
                Ok(Some(found)) => {
                    packages.extend(environment::packages(&found, PathBase::Prefix, unchecked).0);
                    continue;
                }
                Ok(None) => {
                    let (mut own, mut under) = (Unchecked::default(), Packages::under(path, reading.limits));
                    packages.extend(std::iter::from_fn(|| under.next(&mut own)).filter(has_libraries));

                    // What is passed over inside a neighbour is not the checked wheel's concern.
                    own.skipped.retain(|note| note.file.as_deref().is_some_and(is_conda_package));
                    unchecked.absorb(own);
                }
                Err(error) => unchecked.refuse(&path.to_string_lossy(), None, error),
            }
            if packages.len() == before && unchecked.unreadable.len() == refused {
                let reason = "it is no environment, and holds no wheel and no library for Linux";
                unchecked.refuse(&path.to_string_lossy(), None, ErrorKind::NothingToCheck.because(reason));
            }
        }
        Self::of(packages, reading, unchecked)
    }

    pub fn of(packages: Vec<Package>, reading: &Reading, unchecked: &mut Unchecked) -> Self {
        Self(read_all(packages, reading, unchecked).into_iter().map(Rc::new).collect())
    }

    /// Installs all neighbours. A wheel replaces an earlier copy of its project.
    pub fn installed(&self, unchecked: &mut Unchecked) -> Set {
        let set = install(self.0.iter().collect());
        for (used, reason) in self.choices(&set) {
            unchecked.skip(used, None, Skip::UnusedWheel, reason);
        }
        set
    }

    /// Each wheel that was installed in place of others of its project, with a note that says so.
    fn choices<'a>(&'a self, set: &'a Set) -> impl Iterator<Item = (&'a str, String)> {
        let mut wheels = HashMap::<_, HashSet<_>>::new();
        for package in
            self.0.iter().map(|each| &each.package).filter(|package| package.kind == PackageKind::Wheel)
        {
            wheels.entry(package.metadata.project()).or_default().insert(&package.name);
        }
        set.distributions().filter_map(move |(_, Distribution { package, .. })| {
            let (project, used) = (package.metadata.project(), &package.name);
            let count = wheels.get(&project).filter(|names| names.len() > 1 && names.contains(used))?.len();
            Some((
                used.as_str(),
                format!("of {count} wheels of {}, only {used} was used: the last one that fits", project?),
            ))
        })
    }

    /// Installs the neighbours that fit a checked input, and then that input.
    pub fn around(&self, checked: &Rc<Distribution>, unchecked: &mut Unchecked) -> Set {
        let own = &checked.package.metadata;
        let others = self
            .0
            .iter()
            .filter(|other| own.project().is_none() || other.package.metadata.project() != own.project());
        let (mut fitting, unfit): (Vec<_>, Vec<_>) =
            others.partition(|other| fits(&other.package.metadata, checked));
        // A folder of wheels may have one for each Python.
        let wheels = fitting.iter().map(|other| &other.package.metadata);
        let matched: HashSet<_> =
            wheels.filter(|other| shares_python(other, own)).map(Metadata::project).collect();
        fitting.retain(|other| {
            shares_python(&other.package.metadata, own)
                || !matched.contains(&other.package.metadata.project())
        });
        let is_served = |project| fitting.iter().any(|other| other.package.metadata.project() == project);
        let left_out = unfit.iter().filter(|other| !is_served(other.package.metadata.project()));
        let labels = Vec::from_iter(left_out.map(|other| other.package.label()));
        if !labels.is_empty() {
            let reason = format!(
                "not checked beside {}, built for another machine or C library",
                first_few(&labels, 1)
            );
            unchecked.skip(&checked.package.name, None, Skip::OtherSystem, reason);
        }
        fitting.push(checked);
        let set = install(fitting);
        for (_, reason) in self.choices(&set).filter(|(used, _)| *used != checked.package.name) {
            unchecked.skip(&checked.package.name, None, Skip::UnusedWheel, reason);
        }
        set
    }
}

fn has_libraries(package: &Package) -> bool {
    match package.kind {
        PackageKind::Folder => package.entries.iter().any(|entry| may_be_library(&entry.path)),
        _ => package.metadata.other_system().is_none(),
    }
}

fn fits(wheel: &Metadata, checked: &Distribution) -> bool {
    let (machines, own) = (wheel.machines(), &checked.package.metadata);
    let mut wanted = own.machines();
    if wanted.is_empty() {
        wanted.extend(checked.files.iter().map(|file| file.elf.machine.as_str()));
    }
    let is_other_libc =
        (wheel.is_musl() && own.glibc().is_some()) || (own.is_musl() && wheel.glibc().is_some());
    (machines.is_empty() || wanted.is_empty() || machines.iter().any(|machine| wanted.contains(machine)))
        && !is_other_libc
}

fn shares_python(a: &Metadata, b: &Metadata) -> bool {
    let mut minors = a.tags.iter().flat_map(|tag| tag.minors());
    a.tags.is_empty() || minors.any(|minor| b.tags.iter().any(|tag| tag.minors().contains(&minor)))
}

fn install(distributions: Vec<&Rc<Distribution>>) -> Set {
    let wheels = distributions.iter().enumerate().filter(|(_, each)| each.package.kind == PackageKind::Wheel);
    let last: HashMap<_, _> =
        wheels.filter_map(|(index, each)| Some((each.package.metadata.project()?, index))).collect();
    let mut set = Set::default();
    for (index, distribution) in distributions.into_iter().enumerate() {
        let replacement = distribution.package.metadata.project().and_then(|project| last.get(&project));
        if replacement.is_none_or(|later| *later <= index) {
            set.add(distribution.clone());
        }
    }
    set
}
