//! Published wheels: their verdicts, and their facts against readelf, goblin and cuobjdump.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeBounds;
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;

use crate::support::{ELFCHECK, Outcome, Sandbox, corpus_wheel, fetch, items, texts};

const LARGE: u64 = 50 << 20;

struct Row {
    path: String,
    errors: &'static str,
    warnings: &'static str,
}

fn corpus() -> Vec<Row> {
    let row = |line: &'static str| {
        let cells: Vec<_> = line.split('\t').collect();
        Row {
            path: fetch("corpus").join(cells[1]).to_str().unwrap().into(),
            errors: cells[3],
            warnings: cells[4],
        }
    };
    include_str!("../../corpus.tsv").lines().skip(1).map(row).collect()
}

#[test]
fn each_wheel_gets_exactly_its_listed_errors_and_warnings() {
    for row in corpus() {
        let outcome = Sandbox::new().json(&[&row.path]).exits((row.errors != "-").into());
        let (mut files, mut warnings) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for ((rule, file), level) in
            outcome.column("rule").into_iter().zip(outcome.column("file")).zip(outcome.column("level"))
        {
            if level == "error" {
                files.entry(rule).or_default().insert(file);
            } else {
                warnings.insert(rule);
            }
        }
        let errors: Vec<_> = files.iter().map(|(rule, files)| format!("{rule}:{}", files.len())).collect();
        assert_eq!(errors.join(","), row.errors.trim_start_matches('-'), "{}", row.path);
        assert_eq!(Vec::from_iter(warnings).join(","), row.warnings.trim_start_matches('-'), "{}", row.path);
    }
}

#[test]
fn triton_opens_only_cublas_by_its_bare_name() {
    let outcome = Sandbox::new().json(&[&corpus_wheel("triton")]).finds(&["stub-dlopen"]);
    assert_eq!(
        (outcome.column("file"), outcome.column("subject")),
        (vec!["triton/_C/libtriton.so".into()], vec!["libcublas.so".into()])
    );
}

#[test]
fn a_static_runtime_has_its_major_on_both_machines() {
    let x86_64 = corpus_wheel("comfy_kitchen-0.2.44");
    let aarch64 = corpus()
        .into_iter()
        .find(|row| row.path.contains("kitchen-0.2.44") && row.path != x86_64)
        .unwrap()
        .path;
    for wheel in [x86_64, aarch64] {
        let rules = |major| Sandbox::new().json(&["--cuda-major", major, &wheel]).column("rule");
        assert!(!rules("13").iter().any(|rule| rule.starts_with("cuda-")));
        Sandbox::new()
            .run(&["--cuda-major", "12", &wheel])
            .says("error[cuda-runtime-major]")
            .says("runtime 13.0 (static)");
    }
}

#[test]
fn static_runtimes_are_found_in_the_files_that_have_them() {
    for (wheel, count) in [("cupy_cuda12x", 5), ("nvidia_nccl_cu12", 1)] {
        let facts = Sandbox::new().json(&["inspect", &corpus_wheel(wheel)]).value();
        let versions: Vec<_> = items(&facts["inputs"][0]["files"])
            .iter()
            .flat_map(|file| texts(&file["runtime"], "version"))
            .collect();
        assert_eq!(versions, vec!["12.9"; count]);
    }
}

#[test]
fn a_runtime_wheel_is_held_to_its_own_major() {
    let wheel = corpus_wheel("nvidia_cuda_runtime_cu12");
    Sandbox::new().json(&["--cuda-major", "12", "--cudart", "shared", &wheel]).exits(0);
    Sandbox::new().json(&["--cuda-major", "13", &wheel]).finds(&["cuda-runtime-major"]);
}

#[test]
fn a_torch_extension_has_its_string_abi() {
    let wheel = corpus_wheel("xformers");
    Sandbox::new().json(&["--torch-cxx11-abi", "1", &wheel]).exits(0);
    Sandbox::new().json(&["--torch-cxx11-abi", "0", &wheel]).finds(&["torch-cxx11-abi"]);
}

#[test]
fn its_own_binary_is_clean() {
    Sandbox::new().json(&["--cudart", "none", "--fail-on", "warning", ELFCHECK]).exits(0);
}

#[test]
fn the_facts_agree_with_other_readers() {
    assert_eq!(compare_readers(..LARGE), (47, 4));
}

#[test]
#[ignore = "unpacks 1.5 GB of wheels, and has cuobjdump read their device code"]
fn the_facts_of_large_wheels_agree_with_other_readers() {
    let (files, with_cubins) = compare_readers(LARGE..);
    assert_eq!(files, 120);
    assert!(with_cubins >= 16);
}

/// For the wheels of these sizes, counts the ELF files that were compared, and those with cubins.
fn compare_readers(sizes: impl RangeBounds<u64>) -> (usize, usize) {
    const CUOBJDUMP: &str = "triton/backends/nvidia/bin/cuobjdump";
    let triton = Sandbox::new();
    Outcome::of(triton.command("unzip").args([&corpus_wheel("triton"), CUOBJDUMP])).exits(0);
    let older_cuobjdump = triton.path(CUOBJDUMP);
    let compare = |row: Row| {
        let sandbox = Sandbox::new();
        zip::ZipArchive::new(fs::File::open(&row.path).unwrap()).unwrap().extract(sandbox.path("")).unwrap();
        let facts = sandbox.json(&["inspect", "--symbols", &row.path]).exits(0).value();
        let files = items(&facts["inputs"][0]["files"]);
        let on_disk = walkdir::WalkDir::new(sandbox.path("")).into_iter().map(Result::unwrap);
        assert_eq!(
            files.len(),
            on_disk
                .filter(|entry| fs::read(entry.path()).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF")))
                .count()
        );
        let mut with_device_code = 0;
        for file in files {
            let path = sandbox.path(file["path"].as_str().unwrap());
            agree_with_readelf(&sandbox, file, &path);
            agree_with_goblin(file, &path);
            with_device_code += usize::from(agree_with_cuobjdump(&sandbox, file, &path, &older_cuobjdump));
        }
        (files.len(), with_device_code)
    };
    let mut rows = corpus();
    rows.retain(|row| sizes.contains(&fs::metadata(&row.path).unwrap().len()));
    rows.into_par_iter().map(compare).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
}

fn search_path(file: &Value, tag: &str) -> String {
    let entries = items(&file["search-path"]).iter().filter(|entry| entry["tag"] == tag);
    entries.map(|entry| entry["entry"].as_str().unwrap()).collect::<Vec<_>>().join(":")
}

/// Each symbol's name, whether it is defined, and its version.
fn symbols(file: &Value) -> BTreeSet<(&str, bool, Option<&str>)> {
    items(&file["symbol"])
        .iter()
        .map(|row| (row["name"].as_str().unwrap(), row["defined"] == true, row["version"].as_str()))
        .collect()
}

fn agree_with_readelf(sandbox: &Sandbox, file: &Value, path: &Path) {
    let listing =
        Outcome::of(sandbox.command("readelf").args(["-W", "-d", "--dyn-syms"]).arg(path).env("LC_ALL", "C"))
            .stdout;
    let entries = |tag: &str| -> Vec<_> {
        let lines = listing.lines().filter(|line| line.contains(&format!(" ({tag}) ")));
        lines.map(|line| line.split_once('[').unwrap().1.trim_end_matches(']')).collect()
    };
    assert_eq!(texts(&file["needed"], "name"), entries("NEEDED"), "{path:?}");
    assert_eq!(file["soname"].as_str(), entries("SONAME").pop(), "{path:?}");
    for tag in ["RPATH", "RUNPATH"] {
        assert_eq!(search_path(file, tag), entries(tag).pop().unwrap_or_default(), "{path:?}");
    }
    let rows =
        listing.lines().skip_while(|line| !line.contains("Num:")).skip(1).map(|line| {
            line.split_whitespace().filter(|word| !word.starts_with(['(', '['])).collect::<Vec<_>>()
        });
    let listed: BTreeSet<_> = (rows.filter(|row| row.len() >= 8 && row[3] != "SECTION"))
        .map(|row| {
            let (name, version) = row[row.len() - 1].split_once('@').unzip();
            (
                name.unwrap_or(row[row.len() - 1]),
                row[row.len() - 2] != "UND",
                version.map(|version| version.trim_start_matches('@')),
            )
        })
        .collect();
    // readelf leaves out the version of a symbol that only names a version.
    let ours: BTreeSet<_> = symbols(file)
        .into_iter()
        .map(|(name, defined, version)| (name, defined, version.filter(|version| *version != name)))
        .collect();
    assert_eq!(ours.symmetric_difference(&listed).next(), None, "{path:?}");
}

fn agree_with_goblin(file: &Value, path: &Path) {
    let bytes = fs::read(path).unwrap();
    let elf = goblin::elf::Elf::parse(&bytes).unwrap();
    assert_eq!(texts(&file["needed"], "name"), elf.libraries, "{path:?}");
    assert_eq!(
        (file["soname"].as_str(), file["interpreter"].as_str()),
        (elf.soname, elf.interpreter),
        "{path:?}"
    );
    assert_eq!(
        (search_path(file, "RPATH"), search_path(file, "RUNPATH")),
        (elf.rpaths.join(":"), elf.runpaths.join(":"))
    );
    let names =
        elf.dynsyms.iter().map(|symbol| &elf.dynstrtab[symbol.st_name]).filter(|name| !name.is_empty());
    assert!(
        symbols(file).iter().map(|(name, ..)| *name).collect::<BTreeSet<_>>() == names.collect(),
        "{path:?}"
    );
    let needs = elf
        .verneed
        .iter()
        .flat_map(|section| section.iter())
        .flat_map(|need| need.iter().map(|aux| aux.vna_name).collect::<Vec<_>>());
    assert_eq!(
        texts(&file["version-need"], "version"),
        needs.map(|name| &elf.dynstrtab[name]).collect::<Vec<_>>(),
        "{path:?}"
    );
}

/// Says whether the file has cubins.
fn agree_with_cuobjdump(sandbox: &Sandbox, file: &Value, path: &Path, older: &Path) -> bool {
    // The current cuobjdump gives up on cubins for GPUs that CUDA 13 dropped.
    let tools = [fetch("tools").join("cuda/bin/cuobjdump"), older.into()];
    let mut dumps = tools.iter().map(|tool| (tool, Outcome::of(sandbox.command(tool).arg(path))));
    let (tool, headers) = dumps.find(|(_, dump)| !dump.stderr.contains("fatal")).unwrap();
    let target = |entry: &str| {
        let architecture = entry.split_once("arch = sm_")?.1.lines().next()?;
        Some(format!("{}_{architecture}", if entry.starts_with("ptx") { "compute" } else { "sm" }))
    };
    let theirs: BTreeSet<_> = headers.stdout.split("Fatbin ").filter_map(target).collect();
    assert_eq!(
        file["targets"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|target| target.as_str().unwrap().into())
            .collect::<BTreeSet<String>>(),
        theirs,
        "{path:?}"
    );

    let in_order: Vec<_> = headers.stdout.split("Fatbin ").filter_map(target).collect();
    let by_object = items(&file["device-object"]).iter().flat_map(|object| items(&object["targets"]));
    assert_eq!(by_object.map(|target| target.as_str().unwrap()).collect::<Vec<_>>(), in_order, "{path:?}");

    let run = |arguments: &[&str]| Outcome::of(sandbox.command(tool).args(arguments)).stdout;
    let listing = run(&["-lelf", path.to_str().unwrap()]);
    let Some((_, cubin)) = listing.lines().next().and_then(|line| line.split_once(": ")) else {
        return false;
    };
    run(&["-xelf", cubin, path.to_str().unwrap()]);
    let (dump, toolkit) = (run(&["-elf", cubin]), file["toolkits"][0].as_str().unwrap());
    let spellings = [
        format!("release {toolkit},"),
        format!("toolkit={toolkit},"),
        format!("toolkit={},", toolkit.replace('.', "")),
    ];
    assert!(spellings.iter().any(|spelling| dump.contains(spelling)), "{path:?} {toolkit}: {dump:.300}");
    true
}
