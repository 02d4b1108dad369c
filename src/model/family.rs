//! Files of which Python chooses one, such as a build for each CUDA.

use crate::scan::File;
use crate::support::{grouped, without_digits};

/// Files whose paths differ only in their digits are one family.
pub fn families<'a, T>(
    files: impl Iterator<Item = (&'a File, T)>,
) -> impl Iterator<Item = Vec<(&'a File, T)>> {
    grouped(files.map(|(file, value)| (without_digits(&file.path), (file, value)))).into_values()
}
