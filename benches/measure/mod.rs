//! Times a command, and takes its peak memory.

use std::process::{Command, Stdio};
use std::time::Instant;

const HELPER: &str = "--measure";

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mebibytes: f64,
    pub code: i32,
}

/// A child's peak memory starts from its parent's, so a fresh copy of this program starts the command.
pub fn once(command: &[&str]) -> Cost {
    let output = Command::new(std::env::current_exe().unwrap()).arg(HELPER).args(command).output().unwrap();
    let numbers: Vec<f64> = String::from_utf8_lossy(&output.stdout)
        .split_whitespace()
        .map(|word| word.parse().unwrap())
        .collect();
    Cost { seconds: numbers[0], mebibytes: numbers[1] / 1024.0, code: numbers[2] as i32 }
}

/// Call this first in `main`.
pub fn serve_if_helper() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.first().is_none_or(|first| first != HELPER) {
        return;
    }
    let started = Instant::now();
    let status = Command::new(&arguments[1])
        .args(&arguments[2..])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    let seconds = started.elapsed().as_secs_f64();
    // SAFETY: a zeroed rusage is valid, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    println!("{seconds} {} {}", usage.ru_maxrss, status.code().unwrap_or(-1));
    std::process::exit(0);
}

/// The benchmark's arguments, less cargo's own.
#[allow(dead_code, reason = "not every benchmark takes any")]
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect()
}

#[allow(dead_code, reason = "some benchmarks have a fixed number")]
pub fn runs() -> usize {
    std::env::var("RUNS").map_or(5, |runs| runs.parse().unwrap())
}

/// For each side of the rounds, the median time, with the highest peak.
pub fn medians<const SIDES: usize>(rounds: &[[Cost; SIDES]]) -> [Cost; SIDES] {
    std::array::from_fn(|side| {
        let mut costs = Vec::from_iter(rounds.iter().map(|round| round[side]));
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let mebibytes = costs.iter().map(|cost| cost.mebibytes).fold(0.0, f64::max);
        Cost { mebibytes, ..costs[costs.len() / 2] }
    })
}

impl std::fmt::Display for Cost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.3} s, {:.0} MiB", self.seconds, self.mebibytes)
    }
}
