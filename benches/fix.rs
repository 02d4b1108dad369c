//! `elfcheck fix` beside the same repair by hand, on comfy-kitchen 0.2.44.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/support/material.rs"]
mod material;
mod measure;

use measure::{medians, once};

const RUNS: usize = 3;
const BY_HAND: &str = r#"set -e; PATH=$1:$PATH; rm -rf "$3/tree"; wheel unpack "$2" -d "$3/tree"
    find "$3/tree" -name '*.so' -exec patchelf --remove-rpath {} +; wheel pack "$3"/tree/* -d "$3""#;

fn main() {
    measure::serve_if_helper();
    let (wheel, tools) =
        (material::corpus_wheel("comfy_kitchen-0.2.44"), material::fetch("tools").join("bin"));
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().to_str().unwrap();
    let commands: [&[&str]; 2] = [
        &[env!("CARGO_BIN_EXE_elfcheck"), "fix", "--isolated", "--unsafe-fixes", &wheel, "-w", folder],
        &["sh", "-c", BY_HAND, "sh", tools.to_str().unwrap(), &wheel, folder],
    ];
    let rounds: Vec<_> = (0..RUNS).map(|_| commands.map(once)).collect();
    let [ours, theirs] = medians(&rounds);
    assert!(ours.code == 0 && theirs.code == 0, "a command failed");
    println!(
        "Medians of {RUNS} runs, and peak memory.\n\n| `elfcheck fix` | By hand | Faster |\n|---|---|---|"
    );
    println!("| {ours} | {theirs} | {:.1} |", theirs.seconds / ours.seconds);
}
