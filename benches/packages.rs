//! Whether time grows in proportion to the number of packages. Arguments choose cases by part of their name.

mod measure;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/support"]
mod support {
    pub mod elf;
    pub mod zip;
}

use std::fs;
use std::path::{Path, PathBuf};

use measure::{medians, once};
use support::elf::{Elf, NEEDED, RUNPATH, SONAME};
use support::zip::{Member, Zip};

/// A package's files by name, and its requirements.
type Package = (Vec<(String, Vec<u8>)>, Vec<String>);

/// Its name, the whole number of packages, the package for a number, and the arguments.
type Case = (&'static str, u64, fn(u64) -> Package, &'static [&'static str]);

const CASES: [Case; 5] = [
    ("`doctor`, 2,000 packages that depend on each other", 2000, dependent, &["doctor", "site-packages"]),
    ("`doctor`, 2,000 packages that ship one SONAME", 2000, one_soname, &["doctor", "site-packages"]),
    ("`doctor`, 2,000 packages that import each other", 2000, importing, &["doctor", "site-packages"]),
    ("Three wheels `--with` 2,000 packages", 2000, dependent, &["check", "three", "--with", "site-packages"]),
    ("`fix -w`, 2,500 wheels", 2500, faulty, &["fix", "-w", "fixed", EVERY_WHEEL]),
];

const EVERY_WHEEL: &str = "dist/*";

fn library(name: &str, export: &str) -> (String, Vec<u8>) {
    (name.into(), Elf { exports: vec![export.into()], ..Elf::default() }.with(SONAME, name).build())
}

fn extension(needed: &str, import: &str) -> (String, Vec<u8>) {
    let elf = Elf { exports: vec!["PyInit_ext".into()], imports: vec![import.into()], ..Elf::default() };
    ("ext.so".into(), elf.with(NEEDED, needed).with(RUNPATH, "$ORIGIN").build())
}

/// It requires three earlier packages, and links the library of one that only those require in turn.
fn dependent(number: u64) -> Package {
    let far = number / 2;
    let files = vec![
        library(&format!("libp{number}.so"), &format!("f{number}")),
        extension(&format!("libp{far}.so"), &format!("f{far}")),
    ];
    (files, (number.saturating_sub(3)..number).map(|earlier| format!("p{earlier}>=1")).collect())
}

/// It imports three earlier packages, and then its extension module.
fn importing(number: u64) -> Package {
    let earlier = [2, 3, 5].map(|divisor| format!("p{}", number / divisor));
    let start = format!("import {}\nfrom . import ext\n", earlier.join(", "));
    let files = vec![
        library(&format!("libp{number}.so"), "f"),
        extension(&format!("libp{number}.so"), "f"),
        ("__init__.py".into(), start.into()),
    ];
    (files, earlier.into())
}

fn one_soname(_: u64) -> Package {
    (vec![library("libshared.so.1", "f"), extension("libshared.so.1", "f")], Vec::new())
}

fn faulty(_: u64) -> Package {
    (vec![("ext.so".into(), Elf::faulty().build())], Vec::new())
}

fn write(path: PathBuf, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Each package is installed, and packed as a wheel. The folder stays, for a profiler.
fn write_packages(case: usize, count: u64, package: fn(u64) -> Package) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("packages/{case}-{count}"));
    let _ = fs::remove_dir_all(&folder);
    for number in 0..count {
        let (files, requirements) = package(number);
        let mut members =
            Vec::from_iter(files.into_iter().map(|(name, content)| (format!("p{number}/{name}"), content)));
        let record = String::from_iter(members.iter().map(|(path, _)| format!("{path},,\n")));
        let lines = String::from_iter(requirements.iter().map(|line| format!("Requires-Dist: {line}\n")));
        let metadata = format!("Name: p{number}\nVersion: 1\n{lines}");
        members.extend(
            [("METADATA", metadata), ("RECORD", record)]
                .map(|(name, text)| (format!("p{number}-1.dist-info/{name}"), text.into())),
        );
        members.iter().for_each(|(path, content)| write(folder.join("site-packages").join(path), content));
        let members = members.iter().map(|(path, content)| Member::new(path, content)).collect();
        let wheel = Zip { members, ..Zip::default() }.build();
        for holder in ["dist"].into_iter().chain((number + 3 >= count).then_some("three")) {
            write(folder.join(format!("{holder}/p{number}-1-py3-none-linux_x86_64.whl")), &wheel);
        }
    }
    folder
}

fn main() {
    measure::serve_if_helper();
    let filters = measure::arguments();
    println!("| Case | A tenth | Whole | Growth |\n|---|---|---|---|");
    for (case, (name, count, package, arguments)) in CASES.into_iter().enumerate() {
        if !filters.is_empty() && !filters.iter().any(|part| name.contains(part)) {
            continue;
        }
        let run = |folder: &PathBuf| {
            std::env::set_current_dir(folder).unwrap();
            let _ = fs::remove_dir_all("fixed");
            let mut words = Vec::from_iter(arguments.iter().map(ToString::to_string));
            if words.pop_if(|last| last == EVERY_WHEEL).is_some() {
                words.extend(
                    fs::read_dir("dist").unwrap().map(|entry| entry.unwrap().path().display().to_string()),
                );
            }
            let cost = once(&Vec::from_iter(
                [env!("CARGO_BIN_EXE_elfcheck")].into_iter().chain(words.iter().map(String::as_str)),
            ));
            assert_eq!(cost.code, 0, "{name}");
            cost
        };
        let folders = [count / 10, count].map(|count| write_packages(case, count, package));
        let [tenth, whole] =
            medians(&Vec::from_iter((0..measure::runs()).map(|_| folders.each_ref().map(run))));
        println!("| {name} | {tenth} | {whole} | {:.1} |", whole.seconds / tenth.seconds);
    }
}
