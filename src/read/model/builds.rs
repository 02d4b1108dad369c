//! Several builds of one file, of which Python chooses one: `_C_cu12.so` and `_C_cu13.so`.

use super::set::{FileId, Set};
use crate::read::scan::File;
use crate::support::{grouped, without_digits};

impl File {
    /// Files are builds of one thing where their paths differ only in their digits.
    fn build_key(&self) -> String {
        without_digits(&self.path)
    }
}

/// Groups the builds of each thing.
pub fn by_build<'a, T>(
    files: impl Iterator<Item = (&'a File, T)>,
) -> impl Iterator<Item = Vec<(&'a File, T)>> {
    grouped(files.map(|(file, value)| (file.build_key(), (file, value)))).into_values()
}

impl Set {
    /// The other builds of a file in its distribution.
    pub fn other_builds(&self, file: FileId) -> impl Iterator<Item = FileId> {
        self.with_build_key(file, self[file].build_key())
    }

    /// Whether a file for a GPU has a build for the CPU beside it, as `core_cuda12.so` has `core_cpu.so`.
    pub fn has_cpu_build(&self, file: FileId) -> bool {
        let key = self[file].build_key();
        let mut words = ["cuda", "cu", "rocm", "hip", "gpu"].into_iter().filter(|word| key.contains(word));
        words.any(|word| self.with_build_key(file, key.replace(word, "cpu")).next().is_some())
    }

    fn with_build_key(&self, file: FileId, key: String) -> impl Iterator<Item = FileId> {
        let distribution = &self[self.owner(file)];
        let index = || grouped(distribution.files.iter().map(|each| each.build_key()).zip(0..));
        let indexes = distribution.builds.get_or_init(index).get(&key).into_iter().flatten();
        let first = self.files_of(self.owner(file)).next().unwrap_or(file);
        indexes.map(move |&index| first + index).filter(move |&other| other != file)
    }
}
