//! What every system that a wheel is for supplies.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::libc::Libc;
use crate::support::{Pattern, embedded, listing};

#[derive(Deserialize)]
struct SystemLibraries {
    folders: Vec<Pattern>,
    musl: Vec<Pattern>,
    glibc: Vec<GlibcPolicy>,
}

#[derive(Deserialize)]
struct GlibcPolicy {
    since: (u32, u32),
    libraries: Vec<Pattern>,
}

static SYSTEM: LazyLock<SystemLibraries> =
    LazyLock::new(|| embedded(include_str!("../../../data/system-libraries.toml")));

pub fn is_system_library(name: &str, libc: Libc, glibc: Option<(u32, u32)>) -> bool {
    let policies = SYSTEM.glibc.iter().filter(|policy| glibc.is_none_or(|oldest| oldest >= policy.since));
    match libc {
        Libc::Glibc => policies.flat_map(|policy| &policy.libraries).any(|library| library.matches(name)),
        Libc::Musl => SYSTEM.musl.iter().any(|library| library.matches(name)),
    }
}

/// Whether the loader searches a folder without being told to.
pub fn is_default_folder(folder: &str) -> bool {
    SYSTEM.folders.iter().any(|known| known.matches(folder.trim_end_matches('/')))
}

/// What every Python has loaded before it imports anything.
const INTERPRETER_BRINGS: [&str; 5] =
    ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libutil.so.1"];
const MUSL: &str = "musl";

/// For each name, the libraries that define it, each with the first glibc that has it there.
type Definitions = HashMap<&'static [u8], Vec<(&'static str, Option<(u32, u32)>)>>;

static SYMBOLS: LazyLock<Definitions> = LazyLock::new(|| {
    let mut symbols = Definitions::default();
    for (library, name, since) in listing::lines(include_str!("../../../data/system-symbols.txt")) {
        symbols.entry(name.as_bytes()).or_default().push((library, listing::release(since)));
    }
    symbols
});

/// The system libraries that define a symbol. Without a promised `glibc`, a recent one is assumed.
pub fn definers(
    symbol: &[u8],
    libc: Libc,
    glibc: Option<(u32, u32)>,
) -> impl Iterator<Item = &'static str> + use<> {
    let all = SYMBOLS.get(symbol).map_or(&[][..], Vec::as_slice).iter();
    let present = all.filter(move |(library, since)| match libc {
        Libc::Musl => [MUSL, "libz.so.1"].contains(library),
        Libc::Glibc => *library != MUSL && (glibc.is_none() || *since <= glibc),
    });
    present.map(|(library, _)| *library)
}

/// Whether a recent glibc keeps a name only for files that ask for its old version, as it does
/// `__pow_finite`.
pub fn is_compat_symbol(symbol: &[u8], machine: &str) -> bool {
    static COMPAT: LazyLock<HashSet<(&str, &[u8])>> = LazyLock::new(|| {
        let lines = listing::lines(include_str!("../../../data/compat-symbols.txt"));
        lines.into_iter().map(|(machine, name, _)| (machine, name.as_bytes())).collect()
    });
    COMPAT.contains(&(machine, symbol))
}

pub fn is_always_loaded(library: &str) -> bool {
    library == MUSL || INTERPRETER_BRINGS.contains(&library) || is_loader(library)
}

/// Whether a name is that of glibc's dynamic loader.
pub fn is_loader(name: &str) -> bool {
    name.starts_with("ld-linux") || name.starts_with("ld64.")
}

/// The system libraries that a system library loads in turn, beyond those that are always loaded.
pub fn brought_by(library: &str) -> &'static [&'static str] {
    if library == "libstdc++.so.6" { &["libgcc_s.so.1"] } else { &[] }
}

/// Whether `definers` knows what this system library defines. It does not for X11, GL, GLib or expat.
pub fn has_known_symbols(library: &str) -> bool {
    !["libX", "libICE", "libSM", "libGL", "libglib", "libgobject", "libgthread", "libexpat"]
        .iter()
        .any(|start| library.starts_with(start))
}
