//! The loader model against the real ld.so, on generated trees.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use fastrand::Rng;
use rayon::prelude::*;
use serde_json::Value;

use crate::support::elf::{NEEDED, RPATH, RUNPATH, SONAME};
use crate::support::{Elf, Outcome, Sandbox, WHEEL, Zip, dlopen, items, texts};

const ROOT_FILE: &str = "pkg/a/0root.so";
const FOLDERS: [&str; 4] = ["pkg/a", "pkg/b", "pkg/a.libs", "pkg/b/c"];
const ENTRIES: [&str; 12] = [
    "$ORIGIN",
    "$ORIGIN",
    "${ORIGIN}/../a",
    "$ORIGIN/../b",
    "$ORIGIN/../b",
    "/$ORIGIN/../a.libs",
    "$ORIGIN.libs",
    "$ORIGIN/../b/c",
    "$ORIGIN/..",
    "$ORIGIN/missing/../../b",
    "$ORIGIN/$LIB",
    "",
];

fn library(random: &mut Rng, number: usize) -> Elf {
    let mut elf = Elf::default();
    for _ in 0..random.usize(usize::from(number == 0)..3) {
        let name = format!("libt{}.so", random.usize(number.saturating_sub(1).max(1)..5));
        elf = elf.with(NEEDED, if random.u8(..12) == 0 { format!("$ORIGIN/{name}") } else { name });
    }
    for tag in [RPATH, RUNPATH, RPATH]
        .into_iter()
        .filter(|tag| random.u8(..10) < if *tag == RPATH { 6 } else { 3 })
        .collect::<Vec<_>>()
    {
        elf = elf.with(
            tag,
            (0..random.usize(..5))
                .map(|_| ENTRIES[random.usize(..ENTRIES.len())])
                .collect::<Vec<_>>()
                .join(":"),
        );
    }
    match random.u8(..6) {
        0 => elf.with(SONAME, format!("libt{}.so", random.usize(1..5))),
        1 => elf,
        _ => elf.with(SONAME, format!("libt{number}.so")),
    }
}

fn tree(random: &mut Rng, has_other_machines: bool) -> Vec<(String, Vec<u8>)> {
    let mut files = vec![(ROOT_FILE.into(), library(random, 0).build())];
    for (number, folder) in (1..5).flat_map(|number| FOLDERS.map(|folder| (number, folder))) {
        let content = match random.u8(..40) {
            0 => b"libt1.so".to_vec(),
            1 | 2 if has_other_machines => Elf { is_aarch64: true, ..Elf::default() }.build(),
            3..30 => library(random, number).build(),
            _ => continue,
        };
        files.push((format!("{folder}/libt{number}.so"), content));
    }
    files
}

/// The files that the real loader maps for `root`, or `None` if it fails.
fn really_loads(sandbox: &Sandbox, loader: &str, root: &str) -> Option<BTreeSet<String>> {
    let top = sandbox.path("").canonicalize().unwrap();
    let outcome = Outcome::of(sandbox.command(loader).arg("--list").arg(top.join(root)));
    let paths = outcome
        .stdout
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .filter_map(|word| Path::new(word).canonicalize().ok());
    let inside = paths.filter_map(|path| Some(path.strip_prefix(&top).ok()?.to_str()?.to_string()));
    (outcome.code == 0).then(|| inside.chain([root.into()]).collect())
}

/// The files that the model maps for a root, or `None` if one of them misses a library.
fn model_loads(root: &Value) -> Option<BTreeSet<String>> {
    let is_whole = items(&root["scope"]).iter().all(|member| items(&member["outside"]).is_empty());
    is_whole.then(|| texts(&root["scope"], "path").into_iter().collect())
}

/// Says for each root of the tree whether it loads.
fn compare(seed: u64, loader: &str, wheel: &str) -> Vec<bool> {
    // musl maps a file for another machine without looking, and fails only when it runs.
    let (sandbox, tree) = (Sandbox::new(), tree(&mut Rng::with_seed(seed), !loader.contains("musl")));
    tree.iter().for_each(|(path, content)| sandbox.write(path, content));
    let members: Vec<_> = tree.iter().map(|(path, content)| (path.as_str(), content.clone())).collect();
    sandbox.write(wheel, Zip::wheel(&members).build());
    let facts = sandbox.json(&["inspect", wheel]).exits(0).value();
    let files = items(&facts["inputs"][0]["files"]);
    let (mut loads, mut misses) = (Vec::new(), HashMap::<_, BTreeSet<_>>::new());
    for root in files.iter().filter(|file| file["root"] == true && file["machine"] == "x86_64") {
        let path = root["path"].as_str().unwrap();
        let real = really_loads(&sandbox, loader, path);
        assert_eq!(model_loads(root), real, "seed {seed}, {path}");
        loads.push(real.is_some());
        for member in items(&root["scope"]) {
            misses
                .entry(&member["path"])
                .or_default()
                .extend(items(&member["outside"]).iter().map(Value::as_str));
        }
    }
    // A file's own verdict is the worst of those under its roots.
    for file in files.iter().filter(|file| file["machine"] == "x86_64") {
        let missed = items(&file["needed"]).iter().filter(|need| need["reach"] != "bundled");
        let missed: BTreeSet<_> = missed.map(|need| need["name"].as_str()).collect();
        assert_eq!(missed, misses[&file["path"]], "seed {seed}, {}", file["path"]);
    }
    loads
}

fn agrees_with(loader: &str, wheel: &str) {
    let trees: Vec<_> = (0..300).into_par_iter().map(|seed| compare(seed, loader, wheel)).collect();
    let (loading, failing): (Vec<&bool>, Vec<_>) = trees.iter().flatten().partition(|loads| **loads);
    let with_several = trees.iter().filter(|roots| roots.len() > 1).count();
    assert!(loading.len() >= 250 && failing.len() >= 250 && with_several >= 250);
}

#[test]
fn a_preloaded_parent_passes_its_rpath_on_whatever_its_libraries_are_called() {
    for (middle, also_needed) in [("liba.so", "libc.so.6"), ("libz.so", "libc.so.6"), ("liba.so", "liba.so")]
    {
        let sandbox = Sandbox::new();
        sandbox.wheel(&[
            ("demo/ext.so", Elf::default().with(NEEDED, also_needed).with(NEEDED, "libparent.so").build()),
            ("demo/lib/libparent.so", Elf::default().with(RPATH, "$ORIGIN").with(NEEDED, middle).build()),
            (&format!("demo/lib/{middle}"), Elf::default().with(NEEDED, "libleaf.so").build()),
            ("demo/lib/libleaf.so", Elf::default().build()),
        ]);
        let files = sandbox.json(&[WHEEL]).finds(&["needed-unreachable"]).column("file");
        assert!(files.iter().all(|file| file == "demo/ext.so"), "{middle}: {files:?}");
    }
}

#[test]
fn the_model_picks_what_glibc_picks() {
    agrees_with("/lib64/ld-linux-x86-64.so.2", WHEEL);
}

#[test]
fn the_model_picks_what_musl_picks() {
    if dlopen::has_musl() {
        agrees_with(dlopen::MUSL, "demo-1.0-py3-none-musllinux_1_2_x86_64.whl");
    }
}

#[test]
fn inspect_says_how_each_library_was_found() {
    let sandbox = Sandbox::new();
    let extension =
        Elf::default().with(RPATH, "$ORIGIN/libs").with(NEEDED, "libmiddle.so").with(NEEDED, "libmpi.so.40");
    let middle =
        Elf::default().with(NEEDED, "libleaf.so").with(NEEDED, "libcuda.so.1").with(NEEDED, "libc.so.6");
    sandbox.wheel(&[
        ("demo/ext.so", extension.build()),
        ("demo/libs/libmiddle.so", middle.build()),
        ("demo/libs/libleaf.so", Elf::default().build()),
    ]);
    insta::assert_snapshot!(sandbox.run(&["inspect", WHEEL]).exits(0).stdout);
}

#[test]
fn the_checking_machine_explains_nothing() {
    let sandbox = Sandbox::new();
    sandbox.wheel(&[("demo/ext.so", Elf::default().with(NEEDED, "libhere.so").build())]);
    sandbox.write("libhere.so", Elf::default().build());
    let mut command = sandbox.command(crate::support::ELFCHECK);
    Outcome::of(command.args(["--format", "json", WHEEL]).env("LD_LIBRARY_PATH", sandbox.path("")))
        .finds(&["needed-undeclared"]);
}

#[test]
fn a_path_into_a_dependency_explains_only_what_no_table_could() {
    for (dependency, expected) in [("shiboken6", &[][..]), ("torch", &["needed-undeclared"])] {
        let sandbox = Sandbox::new();
        let library = Elf::default()
            .with(RUNPATH, format!("$ORIGIN/../{dependency}/lib"))
            .with(NEEDED, "libmystery.so");
        sandbox.write("pkg/ext.so", library.build());
        sandbox.pack(WHEEL, &[dependency]);
        sandbox.json(&[WHEEL]).finds(expected);
    }
}
