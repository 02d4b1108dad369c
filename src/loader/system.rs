//! What every system that a wheel is for supplies.

use std::sync::LazyLock;

use serde::Deserialize;

use super::libc::Libc;
use crate::support::document::embedded;
use crate::support::pattern::Pattern;

#[derive(Deserialize)]
struct SystemLibraries {
    musl: Vec<Pattern>,
    glibc: Vec<GlibcPolicy>,
}

#[derive(Deserialize)]
struct GlibcPolicy {
    since: (u32, u32),
    libraries: Vec<Pattern>,
}

static SYSTEM: LazyLock<SystemLibraries> =
    LazyLock::new(|| embedded(include_str!("../../data/system-libraries.toml")));

pub fn is_system_library(name: &str, libc: Libc, glibc: Option<(u32, u32)>) -> bool {
    let policies = SYSTEM.glibc.iter().filter(|policy| glibc.is_none_or(|oldest| oldest >= policy.since));
    match libc {
        Libc::Glibc => policies.flat_map(|policy| &policy.libraries).any(|library| library.matches(name)),
        Libc::Musl => SYSTEM.musl.iter().any(|library| library.matches(name)),
    }
}
