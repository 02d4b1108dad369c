//! A wheel's `Requires-Dist` lines, with their markers evaluated.

mod line;
mod marker;
mod requirement;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder};
use regex::Regex;

use self::line::parse;
use self::marker::Marker;
pub use self::requirement::{Requirement, Versions, series};
use crate::read::input::{Metadata, Tag};
use crate::support::grouped;

/// The requirements that apply on the wheel's platform with these extras. An installer honours all the lines
/// for a name that apply together, so each such set becomes one requirement.
pub fn declared(metadata: &Metadata, extras: &BTreeSet<String>) -> Vec<Requirement> {
    let lines = Vec::from_iter(metadata.requirements.iter().filter_map(|text| parse(text).ok()));
    let environments = LazyCell::new(|| environments(metadata, lines.iter().map(|(_, marker)| marker)));
    let extras: Vec<ExtraName> = extras.iter().filter_map(|extra| extra.parse().ok()).collect();
    let by_name = grouped(lines.iter().map(|(parsed, _)| &parsed.name).zip(0usize..));
    let mut sets = BTreeSet::new();
    for indexes in by_name.into_values() {
        if indexes.iter().all(|&index| lines[index].1.always_holds()) {
            sets.insert(indexes);
        } else {
            let applying = |environment| {
                let may_hold = |&index: &usize| lines[index].1.may_hold_in(environment, &extras);
                indexes.iter().copied().filter(may_hold).collect()
            };
            sets.extend(environments.iter().map(applying));
        }
    }
    let requirements =
        |indexes: Vec<usize>| indexes.into_iter().map(|index| Requirement::new(&lines[index].0)).collect();
    sets.into_iter().map(requirements).filter_map(Requirement::joined).collect()
}

/// The lines that are taken to apply, though only the user's machine can tell.
pub fn undecided(metadata: &Metadata) -> Vec<&str> {
    let lines = Vec::from_iter(
        metadata.requirements.iter().filter_map(|text| Some((text.as_str(), parse(text).ok()?.1))),
    );
    let environments = LazyCell::new(|| environments(metadata, lines.iter().map(|(_, marker)| marker)));
    let is_undecided = |marker: &Marker| {
        !marker.always_holds() && environments.iter().any(|each| marker.is_undecided_in(each))
    };
    lines.iter().filter(|(_, marker)| is_undecided(marker)).map(|(text, _)| *text).collect()
}

/// The first few extras that markers name.
pub fn extras(metadata: &Metadata) -> BTreeSet<String> {
    const MOST: usize = 64;
    static EXTRA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"extra *== *["']([-.0-9A-Z_a-z]+)"#).expect("it is valid"));
    let names = metadata
        .requirements
        .iter()
        .flat_map(|line| EXTRA.captures_iter(line))
        .map(|found| found[1].to_string());
    names.unique().take(MOST).collect()
}

/// Every line, whatever its marker.
pub fn regardless_of_markers(metadata: &Metadata) -> impl Iterator<Item = Requirement> {
    metadata.requirements.iter().filter_map(|text| Requirement::parse(text))
}

/// Each line that is no requirement, with the reason.
pub fn unparsable(metadata: &Metadata) -> impl Iterator<Item = (&str, String)> {
    metadata.requirements.iter().filter_map(|text| Some((text.as_str(), parse(text).err()?)))
}

/// One for each machine and Python that the tags allow, in each patch release that the markers tell apart.
fn environments<'a>(
    metadata: &Metadata,
    markers: impl Iterator<Item = &'a Marker>,
) -> Vec<MarkerEnvironment> {
    const MOST_PATCHES: usize = 16;
    let named = BTreeSet::from_iter(markers.flat_map(Marker::patches));
    let any = [Tag { python: "py3".into(), abi: "none".into(), platform: "any".into() }];
    let tags = [metadata.installed_for.as_slice(), &metadata.tags].into_iter().find(|tags| !tags.is_empty());
    let mut pythons = BTreeSet::new();
    for tag in tags.unwrap_or(&any) {
        for minor in tag.minors() {
            pythons.extend(tag.implementations().iter().map(|implementation| (*implementation, minor)));
        }
    }
    if pythons.iter().any(|(_, minor)| metadata.allows_python(*minor)) {
        pythons.retain(|(_, minor)| metadata.allows_python(*minor));
    }
    let machines =
        Some(metadata.machines()).filter(|named| !named.is_empty()).unwrap_or(vec!["x86_64", "aarch64"]);
    let machines = metadata.installed_for.as_ref().and_then(Tag::machine).map_or(machines, |only| vec![only]);
    let mut releases = Vec::new();
    for (implementation, minor) in pythons {
        let own = named.iter().take(MOST_PATCHES).filter(|[own, _]| *own == u64::from(minor));
        let patches = own.flat_map(|[_, patch]| [*patch, patch + 1]).chain([0]);
        releases.extend(patches.map(|patch| (implementation, minor, patch)));
    }
    let environment = |machine, (implementation, minor, patch): &(&str, u32, u64)| {
        let (short, full) = (format!("3.{minor}"), format!("3.{minor}.{patch}"));
        MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: &implementation.to_lowercase().replace("vm", "py"),
            implementation_version: &full,
            os_name: "posix",
            platform_machine: machine,
            platform_python_implementation: implementation,
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full,
            python_version: &short,
            sys_platform: "linux",
        })
    };
    let on = |machine| releases.iter().filter_map(move |python| environment(machine, python).ok());
    machines.into_iter().flat_map(on).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared_under(tag: &str, lines: &[&str]) -> Vec<String> {
        let (python, abi) = tag.split_once('-').unwrap();
        let tags = vec![Tag { python: python.into(), abi: abi.into(), platform: "linux_x86_64".into() }];
        let requirements = lines.iter().map(ToString::to_string).collect();
        let metadata = Metadata { requirements, tags, ..Metadata::default() };
        declared(&metadata, &BTreeSet::new()).iter().map(Requirement::text).collect()
    }

    #[test]
    fn a_marker_holds_if_it_does_for_some_python_of_the_tag() {
        for (marker, holds, fails) in [
            ("python_version < '3.12'", "cp311-cp311", "cp312-cp312"),
            ("python_version < '3.12'", "cp39-abi3", "cp312-abi3"),
            ("python_version >= '3.14'", "cp312-abi3", "cp312-none"),
            ("python_full_version > '3.11.4'", "cp311-cp311", "cp310-cp310"),
            ("python_full_version == '3.11.4'", "cp311-cp311", "cp312-cp312"),
            ("python_version < '3.10'", "py3-none", "py310-none"),
            ("platform_python_implementation == 'PyPy'", "pp310-pypy310_pp73", "cp310-cp310"),
            ("implementation_name == 'cpython'", "py3-none", "pp311-pypy311_pp73"),
            ("python_version == '3.10'", "pp310-pypy310_pp73", "pp311-pypy311_pp73"),
        ] {
            let count = |tag| declared_under(tag, &[&format!("a; {marker}")]).len();
            assert_eq!((count(holds), count(fails)), (1, 0), "{marker}");
        }
        for marker in ["sys_platform == 'win32'", "platform_machine == 'aarch64'", "extra == 'gpu'"] {
            assert!(declared_under("py3-none", &[&format!("a; {marker}")]).is_empty(), "{marker}");
        }
    }

    #[test]
    fn lines_for_one_name_add_up() {
        assert_eq!(declared_under("py3-none", &["A_b[x] >=1", "c", "a.b[y] (<2)"]), ["a-b[x,y]>=1,<2", "c"]);
        let lines = ["a!=3", "a>=1", "a[x]", "a<9", "a!=2"];
        assert_eq!(declared_under("py3-none", &lines), ["a[x]>=1,!=2,!=3,<9"]);
    }

    #[test]
    fn lines_add_up_only_where_their_markers_hold_together() {
        assert_eq!(declared_under("py3-none", &["a==13.*", "a[x]; sys_platform == 'linux'"]), ["a[x]==13.*"]);
        let lines = ["a<2; python_version < '3.12'", "a>=2; python_version >= '3.12'", "a[x]"];
        assert_eq!(declared_under("py3-none", &lines), ["a[x]<2", "a[x]>=2"]);
    }

    #[test]
    fn a_last_comma_changes_nothing() {
        for line in ["a>=12.1,", "a (>=12.1, )", "a>=12.1 , ; os_name == 'posix'"] {
            assert_eq!(declared_under("py3-none", &[line]), ["a>=12.1"], "{line}");
        }
    }

    #[test]
    fn a_marker_that_no_tag_decides_is_taken_to_hold_and_named() {
        for marker in
            ["platform_release >= '5'", "'Ubuntu' in platform_version", "'cuda' in variant_namespaces"]
        {
            let line = format!("a; {marker}");
            assert_eq!(declared_under("py3-none", &[&line]), ["a"]);
            let requirements = vec![
                format!("{line} and os_name == 'nt'"),
                format!("{line} or os_name == 'posix'"),
                line.clone(),
            ];
            assert_eq!(undecided(&Metadata { requirements, ..Metadata::default() }), [line]);
        }
    }

    #[test]
    fn a_pin_admits_one_minor() {
        let pins = |specifier: &str| Requirement::parse(&format!("a {specifier}")).unwrap().pins_minor();
        let link = "@ file:///a-2.8.0%2Bcu128-py3-none-any.whl";
        assert!(["==2.8.0", "==2.8.*", "~=2.8.1", ">=2.8,<2.9", "==2.8.0+cpu", link].into_iter().all(pins));
        assert!(!["", ">=2.8", "~=2.8", "==2.*", ">=2.8,<=2.9", "<2.9"].into_iter().any(pins));
    }
}
