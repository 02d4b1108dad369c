//! The modules of the standard library, by `data/python-modules.txt`.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::read::input::environment::Python;
use crate::support::listing;

/// Without a Python, whether any release has the module.
pub fn is_standard(module: &str, python: Option<Python>) -> bool {
    static MINORS: LazyLock<HashMap<&str, RangeInclusive<u32>>> = LazyLock::new(|| {
        let row = |(_, name, minors): (_, _, &str)| {
            let (first, last) = minors.split_once(' ').unwrap_or_default();
            (name, first.parse().unwrap_or(0)..=last.parse().unwrap_or(u32::MAX))
        };
        listing::lines(include_str!("../../../data/python-modules.txt")).into_iter().map(row).collect()
    });
    let minors = MINORS.get(module.split('.').next().unwrap_or_default());
    minors.is_some_and(|minors| python.is_none_or(|python| minors.contains(&python.minor)))
}
