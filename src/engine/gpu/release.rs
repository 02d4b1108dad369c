//! The CUDA release of a compiler or of its headers, read without running anything.

use std::path::Path;

use memchr::memmem::Finder;

use crate::read::input::Files;
use crate::read::scan::cuda::Version;
use crate::support::{LibraryName, Source};

/// A library's name tells it. ptxas and nvcc hold the text that `--version` prints.
pub fn of_tool(files: &Files, path: &Path) -> Option<Version> {
    let name = path.to_string_lossy();
    if name.contains(".so.") {
        return LibraryName::parse(&name).version.parse().ok();
    }
    let source = files.file(path, "").ok()?.open().ok()?;
    text_after(&*source, "Cuda compilation tools, release ")?.split(',').next()?.parse().ok()
}

pub fn of_headers(files: &Files, path: &Path) -> Option<Version> {
    let source = files.file(path, "").ok()?.open().ok()?;
    let number = text_after(&*source, "#define CUDART_VERSION")?.split_whitespace().next()?.parse().ok()?;
    Some(Version::from_api(number))
}

fn text_after(source: &dyn Source, mark: &str) -> Option<String> {
    const STEP: u64 = 1 << 20;
    const LARGEST: u64 = 256 << 20;
    const LENGTH: u64 = 16;
    let (finder, length) = (Finder::new(mark), mark.len() as u64);
    for offset in (0..source.size().min(LARGEST)).step_by(STEP as usize) {
        if let Some(at) = finder.find(&source.read_up_to(offset, STEP + length).ok()?) {
            let bytes = source.read_up_to(offset + at as u64 + length, LENGTH).ok()?;
            return Some(String::from_utf8_lossy(&bytes).into());
        }
    }
    None
}
