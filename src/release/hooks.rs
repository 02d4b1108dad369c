//! The functions by which an input takes over allocations.

use std::collections::BTreeSet;

use super::interface::is_own_library;
use crate::engine::resolve::DistView;
use crate::read::scan::cuda::libraries;

/// As torch's pluggable allocator calls them.
const USUAL_ENDS: [&str; 2] = ["alloc_fn", "free_fn"];

/// The exports that interpose CUDA's allocation functions, or that are for torch's pluggable allocator.
pub fn hooks(subject: DistView) -> BTreeSet<String> {
    let lookups = subject.distribution().lookups().all.iter();
    let plugged =
        BTreeSet::from_iter(lookups.filter(|each| each.is_allocator_hook).map(|each| each.name.as_bytes()));
    let mut names = BTreeSet::new();
    for (_, file) in subject.files().filter(|(_, file)| is_own_library(file)) {
        let interposers = file
            .cuda
            .api_symbols(&file.elf)
            .filter(|(symbol, _)| symbol.exported)
            .map(|(symbol, _)| symbol.text());
        names.extend(
            interposers.filter(|name| !libraries::partners_of(libraries::function_of(name)).is_empty()),
        );
        let is_plugged = |name: &[u8]| {
            plugged.contains(name)
                || (!name.starts_with(b"_") && USUAL_ENDS.iter().any(|end| name.ends_with(end.as_bytes())))
        };
        names.extend(
            file.elf
                .symbols
                .exports()
                .filter(|each| each.function && is_plugged(each.name))
                .map(|each| each.text()),
        );
    }
    names
}
