//! elfcheck beside the floor, on each wheel or folder of wheels that the arguments name.
//!
//! `RUNS` sets the number of runs, and `taskset` the cores. `ELFCHECK` names the binary, so that the two can
//! be copied to a machine with more cores.

mod floor;
mod measure;

use std::path::{Path, PathBuf};

use measure::{medians, once};

fn wheels_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|suffix| suffix == "whl")).collect()
}

fn main() {
    measure::serve_if_helper();
    let runs = measure::runs();
    let elfcheck = std::env::var("ELFCHECK").unwrap_or(env!("CARGO_BIN_EXE_elfcheck").into());
    let cores = std::thread::available_parallelism().unwrap().get();
    println!("Medians of {runs} runs on {cores} cores, and peak memory.\n");
    println!("| Input | Wheels | elfcheck | Floor | Times the floor | Inflating alone, times the floor |");
    println!("|---|---|---|---|---|---|");
    for path in measure::arguments() {
        let wheels = wheels_at(path.as_ref());
        let members = floor::Members::of(&wheels);
        let check = [&elfcheck, "--isolated", &path];
        let round = |_| [members.floor(cores), members.on_all_cores(cores), once(&check)];
        let rounds = Vec::from_iter((0..runs).map(round));
        let [floor, alone, ours] = medians(&rounds);
        assert!(matches!(ours.code, 0 | 1), "{path} was not checked");
        let [ratio, least] = [ours, alone].map(|cost| cost.seconds / floor.seconds);
        println!("| {path} | {} | {ours} | {:.3} s | {ratio:.2} | {least:.2} |", wheels.len(), floor.seconds);
    }
}
