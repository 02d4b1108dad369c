//! Files of which Python chooses one, such as a build for each CUDA.

use std::collections::BTreeMap;

use crate::scan::File;
use crate::support::without_digits;

/// Files whose paths differ only in their digits are one family.
pub fn families<'a, T>(
    files: impl Iterator<Item = (&'a File, T)>,
) -> impl Iterator<Item = Vec<(&'a File, T)>> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (file, value) in files {
        families.entry(without_digits(&file.path)).or_default().push((file, value));
    }
    families.into_values()
}
