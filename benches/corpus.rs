//! elfcheck beside `auditwheel show`, `unzip` with `readelf -d`, and the floor, on the corpus.
//!
//! Arguments choose wheels by part of their name. `RUNS` sets the number of runs.

mod floor;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/support/material.rs"]
mod material;
mod measure;

use measure::{medians, once};

const UNZIP_SCRIPT: &str = r#"folder=$(mktemp -d) && unzip -q "$1" -d "$folder" &&
    find "$folder" -type f \( -name '*.so' -o -name '*.so.*' \) -exec readelf -d {} +
    status=$?; rm -rf "$folder"; exit $status"#;

fn main() {
    measure::serve_if_helper();
    let filters = measure::arguments();
    let runs = measure::runs();
    let cores = std::thread::available_parallelism().unwrap().get();
    let auditwheel = material::fetch("tools").join("bin/auditwheel");
    println!("Medians of {runs} runs on {cores} cores, and peak memory.\n");
    println!(
        "| Wheel | elfcheck | `auditwheel show` | `unzip` script | Floor \
         | Faster than auditwheel | Faster than `unzip` | Times the floor |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let names =
        include_str!("../tests/corpus.tsv").lines().skip(1).map(|line| line.split('\t').nth(1).unwrap());
    for name in names.filter(|name| {
        name.ends_with("x86_64.whl") && (filters.is_empty() || filters.iter().any(|part| name.contains(part)))
    }) {
        let path = material::fetch("corpus").join(name);
        let wheel = path.to_str().unwrap();
        let commands: [&[&str]; 3] = [
            &[env!("CARGO_BIN_EXE_elfcheck"), "--isolated", wheel],
            &[auditwheel.to_str().unwrap(), "show", wheel],
            &["sh", "-c", UNZIP_SCRIPT, "sh", wheel],
        ];
        let members = floor::Members::of(std::slice::from_ref(&path));
        // Taking turns spreads any drift of the machine over all four.
        let rounds: Vec<_> = (0..runs)
            .map(|_| [members.floor(cores), once(commands[0]), once(commands[1]), once(commands[2])])
            .collect();
        let [floor, ours, theirs, unzip] = medians(&rounds);
        assert!(matches!(ours.code, 0 | 1) && unzip.code == 0, "a command failed on {name}");
        let label = name.split('-').take(2).collect::<Vec<_>>().join(" ");
        let failed = if theirs.code == 0 { "" } else { " (failed)" };
        let ratios =
            [theirs.seconds / ours.seconds, unzip.seconds / ours.seconds, ours.seconds / floor.seconds];
        println!(
            "| {label} | {ours} | {theirs}{failed} | {unzip} | {:.3} s | {:.1} | {:.1} | {:.2} |",
            floor.seconds, ratios[0], ratios[1], ratios[2]
        );
    }
}
