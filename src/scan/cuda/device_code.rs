//! What a file's device images add up to: the GPUs that they run on, and the toolkits that built them.

use std::collections::{BTreeMap, BTreeSet};

use super::fatbin::{CONTAINER_HEADER_SIZE, Image};
use super::libraries::TABLE;
use super::target::{Gpu, ImageKind, Target};
use super::toolkit;
use super::version::Version;
use crate::elf::Section;
use crate::support::error::ReadResult;
use crate::support::limits::Limits;
use crate::support::source::Source;

const RUNNABLE_SECTION: &str = ".nv_fatbin";
const RELOCATABLE_SECTION: &str = "__nv_relfatbin";
/// More kinds of image than any toolkit makes: sampling stops here.
const SAMPLED_KINDS: usize = 128;

pub struct DeviceCode {
    /// What can run. `None` without section headers, which alone tell that from linker input.
    pub targets: Option<BTreeSet<Target>>,
    pub toolkits: BTreeSet<Version>,
}

impl DeviceCode {
    pub fn runs_on(&self, gpu: Gpu) -> Option<bool> {
        self.targets.as_ref().map(|targets| targets.iter().any(|target| target.runs_on(gpu)))
    }

    /// Those of NVIDIA's GPUs that it runs on.
    pub fn gpus(&self) -> Option<Vec<u32>> {
        let covered = TABLE.gpus.iter().copied().filter(|&gpu| self.runs_on(Gpu(gpu)) == Some(true));
        self.targets.is_some().then(|| covered.collect())
    }

    pub(super) fn classify(
        mut images: Vec<Image>,
        sections: Option<&[Section]>,
        source: &dyn Source,
        limits: &Limits,
    ) -> ReadResult<Option<Self>> {
        let named =
            |name| sections?.iter().find(|section| section.name == name).map(|section| section.bytes.clone());
        let (runnable, relocatable) =
            (named(RUNNABLE_SECTION).unwrap_or_default(), named(RELOCATABLE_SECTION));
        let relocatable = relocatable.unwrap_or_default();
        if sections.is_some() {
            // Containers elsewhere are data, which the runtime never registers.
            images.retain(|image| runnable.contains(&image.offset) || relocatable.contains(&image.offset));
        }
        if images.is_empty() {
            // A section that holds nothing readable is device code all the same, of unknown kind.
            return Ok((runnable.end - runnable.start > CONTAINER_HEADER_SIZE as u64)
                .then(|| Self { targets: None, toolkits: BTreeSet::new() }));
        }
        let runs = |image: &&Image| runnable.contains(&image.offset);
        let targets = sections.map(|_| images.iter().filter(runs).map(|image| image.target).collect());
        Ok(Some(Self { targets, toolkits: toolkits(&images, source, limits)? }))
    }
}

/// Reads one cubin of each kind. The first ones lie together, so they cost one seek.
fn toolkits(images: &[Image], source: &dyn Source, limits: &Limits) -> ReadResult<BTreeSet<Version>> {
    let mut samples = BTreeMap::new();
    let mut ptx_versions = BTreeSet::new();
    for image in images {
        match image.target.kind {
            ImageKind::Cubin if samples.len() < SAMPLED_KINDS => {
                samples.entry((image.target, image.compression, image.version)).or_insert(image);
            }
            ImageKind::Ptx => ptx_versions.extend(toolkit::of_ptx(image.version)),
            _ => {}
        }
    }
    let mut samples: Vec<_> = samples.into_values().collect();
    samples.sort_by_key(|image| image.offset);
    let mut toolkits = BTreeSet::new();
    let mut budget = limits.fatbin_size;
    for image in samples {
        toolkits.extend(toolkit::of_cubin(image, source, &mut budget)?);
    }
    // PTX gives the major alone, which adds nothing beside a cubin of that major.
    ptx_versions.retain(|ptx| toolkits.iter().all(|known: &Version| known.major != ptx.major));
    Ok(&toolkits | &ptx_versions)
}
