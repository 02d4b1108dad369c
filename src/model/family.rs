//! Files of which Python chooses one, such as a build for each CUDA.

use crate::scan::File;
use crate::support::{grouped, without_digits};

impl File {
    /// Equal for files whose paths differ only in their digits.
    pub fn family(&self) -> String {
        without_digits(&self.path)
    }
}

pub fn families<'a, T>(
    files: impl Iterator<Item = (&'a File, T)>,
) -> impl Iterator<Item = Vec<(&'a File, T)>> {
    grouped(files.map(|(file, value)| (file.family(), (file, value)))).into_values()
}
