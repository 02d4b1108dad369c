//! Whether time grows in proportion, on inputs of the usual size and of ten times that; and the probe's time.
//!
//! Arguments choose inputs by part of their name. `RUNS` sets the number of runs.

mod measure;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/support"]
mod support {
    pub mod elf;
    pub mod material;
    pub mod scale;
    pub mod zip;
}

use std::fs;
use std::path::{Path, PathBuf};

use measure::{Cost, medians, once};
use support::material;
use support::scale::{self, NAME as WHEEL};

/// Its name, its whole size, and the wheel and the config for a size.
type Case = (&'static str, u64, fn(u64) -> Vec<u8>, fn(u64) -> String);

const CASES: [Case; 18] = [
    ("A 5 GiB member", 5120, scale::large_member, plain),
    ("100,000 members", 100_000, scale::many_members, plain),
    ("20,000 deflated ELF members", 20_000, scale::many_faulty_files, plain),
    ("A 40 MiB wheel in a bzip2 zip", 40, scale::wheel_in_bzip2, plain),
    ("2,000 libraries in a cycle", 2000, scale::many_libraries, plain),
    ("A chain of 2,000 that import `cudaMalloc`", 2000, scale::chain, plain),
    ("2,000 libraries with 2,000 `Requires-Dist`", 2000, scale::many_requirements, plain),
    ("20,000 `Requires-Dist` for one name", 20_000, scale::many_lines_for_one_name, plain),
    ("2,000 needs with 2,000 search paths", 2000, scale::many_search_paths, plain),
    ("20,000 needs in one file", 20_000, scale::many_needs, plain),
    ("A million symbols", 1_000_000, scale::many_symbols, plain),
    ("4,000 unlinked CUDA imports", 4000, scale::many_unlinked_imports, plain),
    ("A `none` rule over 10,000 symbols", 10_000, scale::many_symbols, |_| "rules = 'join.toml'".into()),
    ("1,000 missing names, 100,000 symbols", 100_000, scale::many_symbols, missing_names),
    ("1,000 overrides, one for each file", 1000, scale::many_faulty_files, overrides),
    ("2,000 ignores, one for each file", 2000, scale::many_faulty_files, ignores),
    ("100,000 findings", 100_000, scale::many_findings, plain),
    ("100,000 findings as SARIF", 100_000, scale::many_findings, |_| "format = 'sarif'".into()),
];

fn plain(_: u64) -> String {
    String::new()
}

fn missing_names(symbols: u64) -> String {
    format!("require-symbol = {:?}", Vec::from_iter((0..symbols / 100).map(|name| format!("hook_{name}"))))
}

fn overrides(count: u64) -> String {
    (0..count)
        .map(|file| format!("[[override]]\nfile = 'lib{file}.so'\nexternal = 'libx{file}.so'\n"))
        .collect()
}

fn ignores(count: u64) -> String {
    let rule = "rule = 'absolute-search-path'\nreason = 'known'";
    (0..count).map(|file| format!("[[ignore]]\n{rule}\nfile = 'demo/lib{file}.so'\n")).collect()
}

/// Each with the folder that it runs in. `init` takes no config and writes one, so it has its own.
const COMMANDS: [(&str, &[&str]); 7] = [
    (".", &["check", WHEEL]),
    (".", &["summary", WHEEL]),
    (".", &["diff", WHEEL, WHEEL]),
    (".", &["fix", "--dry-run", WHEEL]),
    (".", &["doctor", WHEEL]),
    (".", &["check", WHEEL, "--with", WHEEL]),
    ("init", &["init", "--isolated", WHEEL]),
];

fn elfcheck(arguments: &[&str]) -> Cost {
    let cost = once(&[&[env!("CARGO_BIN_EXE_elfcheck")], arguments].concat());
    assert!(matches!(cost.code, 0 | 1), "{arguments:?} exits {}", cost.code);
    cost
}

/// The folder stays, for a profiler.
fn write_input(number: usize, size: u64, (_, _, wheel, config): Case) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("scale/{number}-{size}"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(folder.join("init")).unwrap();
    fs::write(folder.join(WHEEL), wheel(size)).unwrap();
    fs::hard_link(folder.join(WHEEL), folder.join("init").join(WHEEL)).unwrap();
    fs::write(folder.join("join.toml"), scale::SELF_JOIN).unwrap();
    fs::write(folder.join("elfcheck.toml"), config(size)).unwrap();
    folder
}

/// The two inputs take turns, so that a slow spell of the machine falls on both.
fn costs(inputs: &[PathBuf; 2], (folder, arguments): (&str, &[&str])) -> [Cost; 2] {
    let run = |input: &PathBuf| {
        let _ = fs::remove_file(input.join("init/elfcheck.toml"));
        std::env::set_current_dir(input.join(folder)).unwrap();
        elfcheck(arguments)
    };
    let rounds = Vec::from_iter((0..measure::runs()).map(|_| inputs.each_ref().map(run)));
    medians(&rounds)
}

fn main() {
    measure::serve_if_helper();
    let filters = measure::arguments();
    println!(
        "| Input | A tenth | Whole | Growth | `summary` | `diff` | `fix` | `doctor` | `--with` | `init` |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for (number, case @ (name, size, ..)) in CASES.into_iter().enumerate() {
        if !filters.is_empty() && !filters.iter().any(|part| name.contains(part)) {
            continue;
        }
        let inputs = [size / 10, size].map(|size| write_input(number, size, case));
        let all @ [[tenth, whole], ..] = COMMANDS.map(|command| costs(&inputs, command));
        let growths = all.map(|[tenth, whole]| format!(" {:.1} |", whole.seconds / tenth.seconds));
        println!("| {name} | {tenth} | {whole} |{}", growths.concat());
    }
    let (recipe, wheel) = (
        format!("{}/examples/comfy-aimdo-0.6.toml", material::ROOT),
        material::corpus_wheel("comfy_aimdo-0.6.2"),
    );
    let arguments = ["--probe", "--probe-backend=simulated", "--config", &recipe, &wheel];
    let [probe] = medians(&Vec::from_iter((0..measure::runs()).map(|_| [elfcheck(&arguments)])));
    println!("\nThe simulated probe of comfy-aimdo 0.6.2, in both orders: {probe}");
}
