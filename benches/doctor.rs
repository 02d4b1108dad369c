//! `elfcheck doctor` beside `import torch`, in the environment that the argument names.

mod measure;

use measure::{medians, once};

const RUNS: usize = 5;

fn main() {
    measure::serve_if_helper();
    let Some(prefix) = std::env::args().skip(1).find(|word| !word.starts_with('-')) else {
        return println!("Name a venv that has PyTorch: cargo bench --bench doctor -- .venv");
    };
    let python = format!("{prefix}/bin/python");
    let commands: [&[&str]; 2] = [
        &[env!("CARGO_BIN_EXE_elfcheck"), "doctor", "--isolated", &prefix],
        &[&python, "-c", "import torch"],
    ];
    // The first round fills the page cache, and lets Python write its bytecode.
    let rounds: Vec<_> = (0..=RUNS).map(|_| commands.map(once)).collect();
    let [ours, theirs] = medians(&rounds[1..]);
    assert!(matches!(ours.code, 0 | 1) && theirs.code == 0, "a command failed");
    println!("Medians of {RUNS} runs, and peak memory.\n\n| `elfcheck doctor` | `import torch` |\n|---|---|");
    println!("| {ours} | {theirs} |");
}
