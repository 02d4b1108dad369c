//! The CUDA releases that a package says it was built for.

use std::collections::BTreeSet;

use super::run_time::CudaSource;
use crate::read::input::{Entry, Package};
use crate::support::file_name;

/// The major and the minor.
pub type CudaRelease = (u32, u32);

/// The release at the start of a text, written as `12.8`, `12.8.1` or `128`.
fn release(text: &str) -> Option<CudaRelease> {
    let mut numbers =
        text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.split('.').map(str::parse);
    match (numbers.next()?.ok()?, numbers.next()) {
        (major, Some(Ok(minor))) => Some((major, minor)),
        (both, _) => Some((both / 10, both % 10)),
    }
}

impl CudaSource {
    /// Empty for a build without CUDA.
    pub fn read(&self, package: &Package) -> BTreeSet<CudaRelease> {
        let of_member = |entry: &Entry| {
            if self.after.is_empty() {
                return release(file_name(&entry.path).trim_start_matches(|c: char| !c.is_ascii_digit()));
            }
            let bytes = entry.read_metadata().ok()?;
            let text = String::from_utf8_lossy(&bytes);
            self.after.iter().find_map(|start| release(text.split_once(start)?.1))
        };
        package.entries.iter().filter(|entry| self.file.matches(&entry.path)).filter_map(of_member).collect()
    }
}
