//! What a file's device objects add up to: the GPUs that they run on, and the toolkits that built them.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;

use super::driver;
use super::fatbin::{CONTAINER_HEADER_SIZE, Compression};
use super::libraries::TABLE;
use super::objects::{Object, ObjectCollector};
use super::target::{CudaTarget, Fit, Gpu, ImageKind};
use super::version::Version;
use crate::read::elf::Section;
use crate::support::ReadResult;

pub const RUNNABLE_SECTION: &str = ".nv_fatbin";
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

pub struct DeviceCode {
    /// The runnable objects. `None` without section headers, which alone tell them from linker input.
    pub objects: Option<Vec<Object>>,
    pub toolkits: BTreeSet<Version>,
    /// The majors of the toolkits that built objects with kernels.
    pub kernel_majors: BTreeSet<u32>,
    /// The library chooses among its objects by the GPU, so one that runs is enough.
    pub dispatches: bool,
}

/// Which of a file's objects with kernels run on one GPU.
pub struct Coverage<'a> {
    pub main_runs: bool,
    /// The objects that do not run, except those that are meant for other GPUs.
    pub failing: Vec<&'a Object>,
}

pub fn section_named(sections: Option<&[Section]>, name: &str) -> Range<u64> {
    let section = sections.into_iter().flatten().find(|section| section.name == name);
    section.map(|section| section.bytes.clone()).unwrap_or_default()
}

impl Object {
    pub fn targets(&self) -> BTreeSet<CudaTarget> {
        self.images.iter().map(|image| image.target).collect()
    }

    pub fn fit(&self, gpu: Gpu) -> Fit {
        self.images.iter().map(|image| image.target.fit(gpu)).max().unwrap_or(Fit::Never)
    }

    /// Where no cubin could serve this GPU and PTX does, the oldest CUDA whose driver compiles that.
    pub fn jit_needs(&self, gpu: Gpu) -> Option<Version> {
        let usable = || self.images.iter().filter(|image| image.target.fit(gpu) != Fit::Never);
        let is_ptx_only =
            !self.has_unknown_entry && usable().all(|image| image.target.kind == ImageKind::Ptx);
        usable().filter(|_| is_ptx_only).filter_map(|image| driver::compiler_of_ptx(image.version)).min()
    }

    /// Whether the cubins for these GPUs, or without any GPU all its cubins, are compressed with zstd.
    fn needs_zstd(&self, gpus: &[Gpu]) -> bool {
        let cubins = || self.images.iter().filter(|image| image.target.kind == ImageKind::Cubin);
        let are_all_zstd = |gpu: Option<Gpu>| {
            let mut usable =
                cubins().filter(|image| gpu.is_none_or(|gpu| image.target.fit(gpu) != Fit::Never)).peekable();
            usable.peek().is_some() && usable.all(|image| image.compression == Compression::Zstd)
        };
        if gpus.is_empty() { are_all_zstd(None) } else { gpus.iter().any(|gpu| are_all_zstd(Some(*gpu))) }
    }

    /// The toolkit of the first cubin, and the major of any PTX from another toolkit.
    pub fn toolkits(&self) -> BTreeSet<Version> {
        let ptx = self.images.iter().filter(|image| image.target.kind == ImageKind::Ptx);
        // PTX 6 spans toolkits 9 and 10.
        let majors = ptx
            .filter(|image| image.version.0 >= 7)
            .filter_map(|image| driver::compiler_of_ptx(image.version));
        without_repeated_majors(
            majors.map(|version| Version { minor: None, ..version }).chain(self.sample.toolkit).collect(),
        )
    }
}

/// A major alone adds nothing beside a release of that major.
fn without_repeated_majors(all: BTreeSet<Version>) -> BTreeSet<Version> {
    let is_told = |major| all.iter().any(|other| other.major == major && other.minor.is_some());
    all.iter().copied().filter(|version| version.minor.is_some() || !is_told(version.major)).collect()
}

impl DeviceCode {
    pub(super) fn classify(
        found: ObjectCollector,
        sections: Option<&[Section]>,
        dispatches: bool,
    ) -> ReadResult<Option<Self>> {
        let [runnable, relocatable] =
            [RUNNABLE_SECTION, RELOCATABLE_SECTION].map(|name| section_named(sections, name));
        // Containers elsewhere are data, which the runtime never registers.
        let mut objects = found.finish(|start| {
            sections.is_none() || runnable.contains(&start) || relocatable.contains(&start)
        })?;
        let toolkits = without_repeated_majors(objects.iter().flat_map(Object::toolkits).collect());
        let with_kernels = objects.iter().filter(|object| object.has_kernels());
        let kernel_majors = with_kernels.flat_map(Object::toolkits).map(|version| version.major).collect();
        let code = |objects| Self { objects, toolkits, kernel_majors, dispatches };
        if objects.is_empty() {
            // A section that holds nothing readable is device code all the same, of unknown kind.
            return Ok((runnable.end - runnable.start > CONTAINER_HEADER_SIZE as u64).then(|| code(None)));
        }
        objects.retain(|object| runnable.contains(&object.bytes.start));
        Ok(Some(code(sections.map(|_| objects))))
    }

    /// The targets of every runnable object, with or without kernels.
    pub fn targets(&self) -> Option<BTreeSet<CudaTarget>> {
        self.has_known_targets().then(|| self.objects.iter().flatten().flat_map(Object::targets).collect())
    }

    pub fn has_known_targets(&self) -> bool {
        self.objects.is_some() && self.with_kernels().all(|object| !object.has_unknown_entry)
    }

    /// Whether the driver must know zstd to load its main objects on these GPUs, or without any GPU, at all.
    pub fn needs_zstd(&self, gpus: &[Gpu]) -> bool {
        self.main_objects().iter().any(|object| object.needs_zstd(gpus))
    }

    /// How many of the objects with kernels that are meant for every GPU need a driver that reads zstd.
    pub fn objects_that_need_zstd(&self, gpus: &[Gpu]) -> usize {
        self.with_kernels().filter(|object| !object.is_specialised() && object.needs_zstd(gpus)).count()
    }

    pub fn with_kernels(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().flatten().filter(|object| object.has_kernels())
    }

    /// True where that cannot be told.
    pub fn may_have_kernels(&self) -> bool {
        self.objects.is_none() || self.with_kernels().next().is_some()
    }

    /// Some object with kernels was built with `-G`.
    pub fn is_debug(&self) -> bool {
        self.with_kernels().flat_map(|object| &object.images).any(|image| image.is_debug)
    }

    pub fn is_specialised(&self) -> bool {
        self.with_kernels().all(Object::is_specialised)
    }

    /// Among the objects built for the most architectures, those with the most common target list. A tie
    /// leaves several kinds, of which any may run.
    pub fn main_objects(&self) -> Vec<&Object> {
        if self.dispatches || self.is_specialised() {
            return self.with_kernels().collect();
        }
        let kinds = self
            .with_kernels()
            .filter(|object| !object.is_specialised())
            .into_group_map_by(|object| object.targets());
        let weight = |(targets, objects): (&BTreeSet<CudaTarget>, &Vec<&Object>)| {
            (BTreeSet::from_iter(targets.iter().map(|target| target.architecture)).len(), objects.len())
        };
        let heaviest = kinds.iter().map(weight).max();
        kinds
            .iter()
            .filter(|kind| Some(weight(*kind)) == heaviest)
            .flat_map(|(_, objects)| objects)
            .copied()
            .collect()
    }

    pub fn coverage(&self, runs: impl Fn(&Object) -> bool) -> Coverage<'_> {
        let is_due = |object: &&Object| !self.dispatches && !object.is_specialised();
        Coverage {
            main_runs: self.main_objects().into_iter().any(&runs),
            failing: self.with_kernels().filter(is_due).filter(|object| !runs(object)).collect(),
        }
    }

    /// `None` where that cannot be told.
    pub fn coverage_of(&self, gpu: Gpu) -> Option<Coverage<'_>> {
        let runs = |object: &Object| object.fit(gpu) != Fit::Never;
        let is_told = self.with_kernels().all(|object| !object.has_unknown_entry || runs(object));
        self.objects.as_ref().filter(|_| is_told).map(|_| self.coverage(runs))
    }

    /// The GPUs of `gpus` that no object fails on. A Tegra counts only where it is a target.
    pub fn wholly_served_gpus(&self) -> BTreeSet<u32> {
        let targets = self.targets().unwrap_or_default();
        let is_meant = |gpu: &u32| {
            !TABLE.tegra.contains(gpu) || targets.iter().any(|target| target.architecture == *gpu)
        };
        let is_whole =
            |gpu: &u32| self.coverage_of(Gpu(*gpu)).is_some_and(|coverage| coverage.failing.is_empty());
        self.gpus().into_iter().flatten().filter(is_meant).filter(is_whole).collect()
    }

    /// The NVIDIA GPUs that the main objects run on.
    pub fn gpus(&self) -> Option<Vec<u32>> {
        let main = self.has_known_targets().then(|| self.main_objects())?;
        let runs = |gpu: &u32| main.iter().any(|object| object.fit(Gpu(*gpu)) != Fit::Never);
        Some(TABLE.gpus.iter().copied().filter(runs).collect())
    }
}
