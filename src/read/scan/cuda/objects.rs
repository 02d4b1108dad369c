//! A file's device objects. nvcc makes one container for each translation unit.

use std::ops::Range;

use memchr::memmem;

use super::fatbin::{self, CONTAINER_START, DeviceImage};
use super::sample::{Sample, Sampler};
use super::target::{ImageKind, TargetScope};
use crate::support::{DEVICE_IMAGES, Limits, ReadResult, Source, Window};

/// Objects without a kernel are nearly always smaller.
const SURELY_HAS_KERNELS: u64 = 16 << 10;

pub struct Object {
    pub bytes: Range<u64>,
    pub images: Vec<DeviceImage>,
    pub sample: Sample,
    /// It has an entry of an unknown kind, so it may run on more GPUs than its images say.
    pub has_unknown_entry: bool,
    /// No image was read, so it is taken to have kernels.
    is_unread: bool,
}

impl Object {
    pub fn has_kernels(&self) -> bool {
        self.is_unread || self.sample.kernel.is_some()
    }

    /// It is built only for `a` and `f` targets, or for a later link, so its code chooses when to use it.
    pub fn is_specialised(&self) -> bool {
        !self.has_unknown_entry
            && self
                .images
                .iter()
                .all(|image| image.target.scope != TargetScope::Plain || image.target.kind == ImageKind::Lto)
    }
}

/// Gathers objects in the order of their offsets.
pub struct ObjectCollector {
    /// Each with what went wrong in reading it, which counts only if it turns out to be registered code.
    found: Vec<(Object, ReadResult<()>)>,
    image_count: usize,
    sampler: Sampler,
    /// Read only the first object, and those that may have no kernel.
    reads_first_only: bool,
}

impl ObjectCollector {
    pub fn new(limits: &Limits, file_size: u64) -> Self {
        Self {
            found: Vec::new(),
            image_count: 0,
            sampler: Sampler::new(limits, file_size),
            reads_first_only: false,
        }
    }

    /// Reads the container at `start`, and returns where scanning resumes. Its first cubin is sampled as it
    /// passes, so that a compressed member is not inflated twice.
    pub fn read(&mut self, window: &mut Window, start: u64) -> ReadResult<u64> {
        let (mut images, mut sample, mut has_cubin) = (Vec::<DeviceImage>::new(), None, false);
        let mut has_unknown_entry = false;
        let end = fatbin::walk_container(window, start, |window, image| {
            self.image_count += 1;
            if self.image_count > DEVICE_IMAGES {
                bail!(PastLimit, "the device code is past the limit of {DEVICE_IMAGES} images");
            }
            let Some(image) = image else {
                has_unknown_entry = true;
                return Ok(());
            };
            if image.target.kind == ImageKind::Cubin && !has_cubin {
                has_cubin = true;
                sample = self.sample(window, &image);
            }
            images.push(image);
            Ok(())
        })?;
        if !has_cubin {
            let ptx = images.iter().find(|image| image.target.kind == ImageKind::Ptx);
            sample = ptx.and_then(|image| self.sample(window, image));
        }
        let is_unread = sample.is_none();
        let (sample, outcome) = match sample.transpose() {
            Ok(sample) => (sample.unwrap_or_default(), Ok(())),
            Err(error) => (Sample::default(), Err(error)),
        };
        if !images.is_empty() || has_unknown_entry {
            self.found
                .push((Object { bytes: start..end, images, sample, has_unknown_entry, is_unread }, outcome));
        }
        Ok(end)
    }

    fn sample(&mut self, window: &mut Window, image: &DeviceImage) -> Option<ReadResult<Sample>> {
        let is_passed_over =
            self.reads_first_only && !self.found.is_empty() && image.size > SURELY_HAS_KERNELS;
        let stored = image.offset..image.offset + image.stored_size;
        (!is_passed_over).then(|| self.sampler.sample(image, window.reader(stored)))
    }

    /// Goes from header to header through one section, and reads little else.
    pub fn hop_through(&mut self, source: &dyn Source, section: Range<u64>) -> ReadResult<()> {
        const STRIDE: u64 = 1024;
        self.reads_first_only = true;
        let (mut window, mut position) = (Window::with_capacity(source, STRIDE), section.start);
        while position < section.end.min(source.size()) {
            let bytes = window.at(position, STRIDE as usize / 2)?;
            position = match memmem::find(bytes, CONTAINER_START).map(|place| position + place as u64) {
                Some(start) => self.read(&mut window, start)?,
                None => position + bytes.len().saturating_sub(CONTAINER_START.len()).max(1) as u64,
            };
        }
        Ok(())
    }

    /// The objects that start at a wanted offset.
    pub fn finish(self, is_wanted: impl Fn(u64) -> bool) -> ReadResult<Vec<Object>> {
        let wanted = self.found.into_iter().filter(|(object, _)| is_wanted(object.bytes.start));
        wanted.map(|(object, outcome)| outcome.map(|()| object)).collect()
    }
}
