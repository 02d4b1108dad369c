//! The CUDA releases that a package says it was built for.

use std::collections::BTreeSet;

use super::run_time::CudaSource;
use crate::read::input::{Entry, Metadata, Package};
use crate::read::requirements::regardless_of_markers;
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

/// The oldest release that a package admits of one of NVIDIA's, under any extra and for any CUDA.
pub fn required_release(metadata: &Metadata, project: &str) -> Option<CudaRelease> {
    let is_it = |name: &str| {
        name.strip_prefix(project).is_some_and(|rest| rest.is_empty() || rest.starts_with("-cu"))
    };
    let requirement = regardless_of_markers(metadata).find(|each| is_it(&each.name))?;
    let numbers = requirement.bounds()[0]?.release();
    Some((u32::try_from(numbers[0]).ok()?, u32::try_from(*numbers.get(1).unwrap_or(&0)).ok()?))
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
            let stated = self.after.iter().find_map(|start| release(text.split_once(start)?.1));
            let is_for_cuda = self.as_required_if.as_ref().is_some_and(|mark| text.contains(mark));
            stated.or_else(|| {
                required_release(&package.metadata, "nvidia-cuda-runtime").filter(|_| is_for_cuda)
            })
        };
        package.entries.iter().filter(|entry| self.file.matches(&entry.path)).filter_map(of_member).collect()
    }
}
