//! What the manylinux policies let a wheel ask of the system's libraries.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::support::listing::{self, release};

type GlibcRelease = (u32, u32);

#[derive(Default)]
struct Policies {
    /// Oldest first.
    releases: Vec<GlibcRelease>,
    /// By machine and version, the first policy that allows it.
    allowed: HashMap<&'static str, HashMap<&'static str, GlibcRelease>>,
    /// By symbol, its library and the last policy that forbids it.
    forbidden: HashMap<&'static [u8], Vec<(&'static str, GlibcRelease)>>,
}

static POLICIES: LazyLock<Policies> = LazyLock::new(|| {
    let mut policies = Policies::default();
    for (heading, first, rest) in listing::lines(include_str!("../../../data/manylinux.txt")) {
        let (symbol, number) = rest.split_once(' ').unwrap_or(("", rest));
        match (heading, release(number)) {
            ("forbidden", Some(last)) => {
                policies.forbidden.entry(symbol.as_bytes()).or_default().push((first, last))
            }
            (machine, Some(since)) => {
                policies.allowed.entry(machine).or_default().insert(first, since);
            }
            (_, None) => policies.releases.extend(release(first)),
        }
    }
    policies
});

/// The families of versions that the policies list.
pub const FAMILIES: [&str; 6] = ["GLIBC", "GLIBCXX", "CXXABI", "GCC", "ZLIB", "LIBATOMIC"];

/// A tag between two policies gets the later, so that doubt is no finding. `None` past the newest.
fn policy_for(glibc: GlibcRelease) -> Option<GlibcRelease> {
    POLICIES.releases.iter().copied().find(|release| *release >= glibc)
}

/// `None` where no policy can tell.
pub fn allows_version(version: &str, machine: &str, glibc: GlibcRelease) -> Option<bool> {
    if version == "GLIBC_PRIVATE" {
        return Some(false);
    }
    if let Some(number) = version.strip_prefix("GLIBC_").filter(|rest| rest.starts_with(char::is_numeric)) {
        let mut parts = number.split('.').map(str::parse);
        return Some((parts.next()?.ok()?, parts.next()?.ok()?) <= glibc);
    }
    let versions = POLICIES.allowed.get(machine)?;
    let policy = policy_for(glibc)?.max(*versions.values().min()?);
    Some(versions.get(version).is_some_and(|since| *since <= policy))
}

/// The library from which the policy forbids taking this symbol.
pub fn forbidden_in(symbol: &[u8], glibc: GlibcRelease) -> impl Iterator<Item = &'static str> + use<> {
    let entries = POLICIES.forbidden.get(symbol).map_or(&[][..], Vec::as_slice).iter();
    entries
        .filter(move |(_, last)| policy_for(glibc).is_some_and(|policy| policy <= *last))
        .map(|(library, _)| *library)
}
