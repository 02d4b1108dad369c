//! Generated indexes whose requirements conflict. After the printed commands, run by the real pip and uv, the
//! fault is gone, all that imported still imports, and every requirement that held still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use fastrand::Rng;
use rayon::prelude::*;

use super::repairs::run;
use crate::support::venv::{module_needing, module_with};
use crate::support::{ELFCHECK, Project, Venv};

/// Each may require those after it. `core` has the library, under a SONAME for each of its versions.
const NAMES: [&str; 7] = ["loose", "top", "left", "right", "mid", "leaf", "core"];
const CORE: usize = 6;
/// It links the library, and its requirement does not say which version.
const LOOSE: usize = 0;
const VERSIONS: RangeInclusive<u32> = 1..=3;

#[derive(Clone, Default)]
struct Release {
    requires: BTreeMap<usize, RangeInclusive<u32>>,
    links: Option<u32>,
}

type Index = BTreeMap<(usize, u32), Release>;
/// The version of each project that is there.
type Installed = BTreeMap<usize, u32>;

/// The releases of one number fit each other.
fn index(random: &mut Rng) -> Index {
    let mut index = Index::new();
    for project in 0..=CORE {
        let is_native = project == LOOSE || (project != CORE && random.bool());
        let dependencies = Vec::from_iter((project + 1..CORE).filter(|_| random.u8(..3) == 0));
        for version in VERSIONS {
            let mut release = Release::default();
            for &dependency in &dependencies {
                release.requires.insert(dependency, random.u32(1..=version)..=random.u32(version..=3));
            }
            if is_native {
                release.links = Some(version);
                release.requires.insert(CORE, if project == LOOSE { VERSIONS } else { version..=version });
            }
            index.insert((project, version), release);
        }
    }
    index
}

fn project(index: &Index, (project, version): (usize, u32), label: &str) -> Project {
    static FILES: LazyLock<Vec<[Vec<u8>; 2]>> = LazyLock::new(|| {
        let names = VERSIONS.map(|version| format!("libcore.so.{version}"));
        names
            .map(|name| [module_with(&format!("-DDEFINES=f -Wl,-soname,{name}")), module_needing(&name)])
            .collect()
    });
    let (name, release) = (NAMES[project], &index[&(project, version)]);
    let (mut built, mut start) = (Project::new(name, &format!("{version}{label}")), String::new());
    for (&dependency, range) in &release.requires {
        built = built.requiring(&format!("{}>={},<{}", NAMES[dependency], range.start(), range.end() + 1));
        start += &format!("import {}\n", NAMES[dependency]);
    }
    if let Some(linked) = release.links {
        built = built.holding(&format!("{name}/_C.abi3.so"), &FILES[linked as usize - 1][1]);
        start += "from . import _C\n";
    }
    if project == CORE {
        built = built.holding(&format!("core/libcore.so.{version}"), &FILES[version as usize - 1][0]);
        start += &format!(
            "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libcore.so.{version}'))"
        );
    }
    built.holding(&format!("{name}/__init__.py"), start)
}

/// A working environment, after one or two projects were removed or replaced with `--no-deps`.
fn broken(random: &mut Rng) -> Installed {
    let version = random.u32(VERSIONS);
    let mut installed = Installed::from_iter((0..=CORE).map(|project| (project, version)));
    if random.bool() {
        installed.remove(&LOOSE);
    }
    for _ in 0..random.u8(1..=2) {
        let project = random.usize(1..=CORE + 1).min(CORE);
        // Nothing says which `core` would suit `loose`.
        if random.u8(..3) == 0 && !(project == CORE && installed.contains_key(&LOOSE)) {
            installed.remove(&project);
        } else {
            installed.insert(project, (version + random.u32(..2)) % 3 + 1);
        }
    }
    installed
}

fn installed(venv: &Venv) -> Installed {
    let folders = venv.path(&venv.site).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let release = |folder: &str| {
        let (name, version) = folder.strip_suffix(".dist-info")?.split_once('-')?;
        Some((NAMES.iter().position(|each| *each == name)?, version[..1].parse().ok()?))
    };
    folders.filter_map(|folder| release(folder.to_str()?)).collect()
}

/// Each requirer with a dependency that is not there in a version that it admits.
fn unmet(index: &Index, installed: &Installed) -> BTreeSet<(usize, usize)> {
    let mut unmet = BTreeSet::new();
    for (&project, &version) in installed {
        for (dependency, range) in &index[&(project, version)].requires {
            if !installed.get(dependency).is_some_and(|version| range.contains(version)) {
                unmet.insert((project, *dependency));
            }
        }
    }
    unmet
}

fn importing(venv: &Venv) -> BTreeSet<String> {
    let code = "import os, sys\nfor name in sys.argv[1:]:\n    if os.fork() == 0:\n        \
                __import__(name)\n        print(name)\n        break\n    os.wait()";
    let outcome = run(venv, &[&["env/bin/python", "-IBc", code][..], &NAMES].concat()).exits(0);
    outcome.stdout.lines().map(Into::into).collect()
}

fn trial(seed: u64, installer: &str) -> &'static str {
    let mut random = Rng::with_seed(seed);
    let (index, before) = (index(&mut random), broken(&mut random));
    // No index has a local build, so one that is replaced is lost.
    let is_local = random.u8(..4) == 0 && before.contains_key(&CORE);
    let venv = Venv::with(&[]);
    index.keys().for_each(|&release| drop(project(&index, release, "").pack(&venv, "index")));
    for (&id, &version) in &before {
        let label = if id == CORE && is_local { "+local" } else { "" };
        let mark = format!("{}-{version}{label}.dist-info/INSTALLER", NAMES[id]);
        project(&index, (id, version), label).holding(&mark, installer).install(&venv, &venv.site);
    }
    let imported = importing(&venv);
    let failing = Vec::from_iter(before.keys().map(|&id| NAMES[id]).filter(|name| !imported.contains(*name)));
    let report = run(&venv, &[ELFCHECK, "doctor", "env", "--format=json"]);
    // An import that comes to an unmet requirement is an error too.
    let is_in_doubt = failing.is_empty() && !unmet(&index, &before).is_empty() && report.code == 1;
    let report = report.exits((!failing.is_empty() || is_in_doubt).into());
    let text = run(&venv, &[ELFCHECK, "doctor", "env"]).stdout;
    let context = format!("seed {seed}, {installer}, {before:?}:\n{text}");
    let commands = report.repair();
    let mut outcomes = commands.iter().map(|argv| {
        let outcome = run(&venv, argv);
        let has_no_solution = ["No solution found", "ResolutionImpossible", "No matching distribution"]
            .iter()
            .any(|words| outcome.stderr.contains(words));
        assert!(
            argv[0] == installer && (outcome.code == 0 || has_no_solution),
            "{}{context}",
            outcome.stderr
        );
        outcome.code == 0
    });
    let ran = outcomes.all(|ran| ran);

    let (after, imports) = (installed(&venv), importing(&venv));
    assert!(imported.is_subset(&imports), "{context}");
    assert!(unmet(&index, &after).is_subset(&unmet(&index, &before)), "{context}");
    let local = before.get(&CORE).map(|version| venv.installed(&format!("core-{version}+local.dist-info")));
    assert!(!is_local || local.unwrap().exists(), "{context}");
    if failing.is_empty() {
        "sound"
    } else if !ran {
        "no release fits"
    } else if text.contains("No command") {
        "no command"
    } else {
        assert!(failing.iter().all(|name| imports.contains(*name)), "{context}");
        "cured"
    }
}

#[test]
fn a_repair_cures_and_breaks_nothing() {
    let seeds = std::env::var("SEEDS").map_or(24, |text| text.parse().unwrap());
    let trials = (0..seeds).into_par_iter().flat_map(|seed| ["pip", "uv"].map(|tool| trial(seed, tool)));
    let mut counts = BTreeMap::<_, u64>::new();
    trials.collect::<Vec<_>>().into_iter().for_each(|outcome| *counts.entry(outcome).or_default() += 1);
    println!("{counts:?}");
    assert!(counts["cured"] >= seeds / 2 && counts.contains_key("no command"), "{counts:?}");
}
