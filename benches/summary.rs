//! `elfcheck summary` beside a check, on two large wheels.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/support/material.rs"]
mod material;
mod measure;

use measure::{medians, once};

const RUNS: usize = 7;

fn main() {
    measure::serve_if_helper();
    println!(
        "Medians of {RUNS} runs, and peak memory.\n\n| Wheel | `summary` | `check` | Ratio \
         |\n|---|---|---|---|"
    );
    for name in ["comfy_kitchen-0.2.44", "torch-2.11.0"] {
        let wheel = material::corpus_wheel(name);
        let run = |command| once(&[env!("CARGO_BIN_EXE_elfcheck"), command, "--isolated", &wheel]);
        let rounds: Vec<_> = (0..RUNS).map(|_| ["summary", "check"].map(run)).collect();
        let [summary, check] = medians(&rounds);
        assert!(summary.code == 0 && matches!(check.code, 0 | 1), "a command failed");
        println!("| {name} | {summary} | {check} | {:.2} |", summary.seconds / check.seconds);
    }
}
