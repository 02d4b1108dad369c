//! Python's own symbols.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::support::listing;

/// Those of CPython's API, and of the other implementations'.
pub fn is_python_symbol(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"_").unwrap_or(name);
    ["Py", "PY_", "pypy", "GraalPy"].iter().any(|start| name.starts_with(start.as_bytes()))
}

/// The release that added a name to the stable ABI.
pub fn stable_since(name: &[u8]) -> Option<(u32, u32)> {
    static STABLE: LazyLock<HashMap<&[u8], &str>> = LazyLock::new(|| {
        let lines = listing::lines(include_str!("../../data/stable-abi.txt"));
        lines.into_iter().map(|(_, name, since)| (name.as_bytes(), since)).collect()
    });
    listing::release(STABLE.get(name)?)
}
