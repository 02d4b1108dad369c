//! What the start of one device image says: which nvcc built it, and whether it holds a kernel.

use std::io::{BufRead, Read};

use memchr::memmem;

use super::fatbin::{Compression, DeviceImage, number};
use super::target::ImageKind;
use super::version::Version;
use crate::support::{ErrorKind, Limits, ReadResult};

/// The ELF OS ABI of cubins that keep the toolkit version in `e_version`. Later ones keep it in a note.
const VERSION_IN_HEADER: u8 = 0x33;
const NOTE_START: &[u8] = b"Cuda compilation tools, release ";
const PIECE: u64 = 64 << 10;
const LONGEST_NAME: usize = 4096;

#[derive(Default)]
pub struct Sample {
    pub toolkit: Option<Version>,
    /// Mangled.
    pub kernel: Option<String>,
}

/// For the images of one file.
pub struct Sampler {
    limit: u64,
    /// Many small images must not add up without bound, however large the limit for one.
    left_in_all: u64,
    left: u64,
    /// Kept, since setting one up costs more than reading a small image.
    zstd: Option<zstd::zstd_safe::DCtx<'static>>,
}

impl Sampler {
    pub fn new(limits: &Limits, file_size: u64) -> Self {
        const MOST_GROWTH: u64 = 32;
        let left_in_all = limits.fatbin_size.saturating_add(file_size.saturating_mul(MOST_GROWTH));
        Self { limit: limits.fatbin_size, left_in_all, left: 0, zstd: None }
    }

    /// Decompresses no further than the answers.
    pub fn sample(&mut self, image: &DeviceImage, stored: impl BufRead) -> ReadResult<Sample> {
        self.left = self.limit;
        match image.compression {
            Compression::None => self.search(image, stored),
            Compression::Lz4 => self.search_block(image, stored),
            Compression::Zstd => {
                let mut context = self.zstd.take().unwrap_or_default();
                let _ = context.reset(zstd::zstd_safe::ResetDirective::SessionOnly);
                let sample =
                    self.search(image, zstd::Decoder::with_context(stored, &mut context).single_frame());
                self.zstd = Some(context);
                sample
            }
        }
    }

    fn search(&mut self, image: &DeviceImage, mut content: impl Read) -> ReadResult<Sample> {
        let (mut bytes, mut sample) = (Vec::new(), Sample::default());
        loop {
            let is_first = bytes.is_empty();
            bytes.drain(..bytes.len().saturating_sub(LONGEST_NAME + 64));
            let length = (&mut content).take(PIECE).read_to_end(&mut bytes).map_err(|error| {
                ErrorKind::Corrupt.because(format!("the device code is corrupt: {error}"))
            })?;
            self.spend(length as u64)?;
            if sample.learn(image, &bytes, is_first) || length == 0 {
                return Ok(sample);
            }
        }
    }

    /// A raw LZ4 block cannot be streamed, but a cut-off one still yields its start.
    fn search_block(&mut self, image: &DeviceImage, mut stored: impl Read) -> ReadResult<Sample> {
        let (mut block, mut sample, mut length) = (Vec::new(), Sample::default(), PIECE);
        loop {
            length = length.min(image.size);
            self.left = self.limit;
            self.spend(length)?;
            (&mut stored).take(length + PIECE - block.len() as u64).read_to_end(&mut block)?;
            let mut content = vec![0; length as usize];
            let _ = lz4_flex::block::decompress_into(&block, &mut content);
            if sample.learn(image, &content, true) || length == image.size {
                return Ok(sample);
            }
            length *= 8;
        }
    }

    fn spend(&mut self, size: u64) -> ReadResult<()> {
        let cause = "decompressing the device code goes past its limit; --max-fatbin-size raises it";
        let left = self.left.checked_sub(size).zip(self.left_in_all.checked_sub(size));
        (self.left, self.left_in_all) = left.ok_or_else(|| ErrorKind::PastLimit.because(cause))?;
        Ok(())
    }
}

impl Sample {
    /// Says whether nothing is left to learn.
    fn learn(&mut self, image: &DeviceImage, bytes: &[u8], is_start: bool) -> bool {
        // Only a kernel has a bank of parameters.
        let is_ptx = image.target.kind == ImageKind::Ptx;
        let before_name = if is_ptx { &b".entry "[..] } else { b".nv.constant0." };
        self.kernel = self.kernel.take().or_else(|| name_after(bytes, before_name));
        if !is_ptx {
            self.toolkit =
                self.toolkit.or_else(|| in_header(bytes).filter(|_| is_start)).or_else(|| in_note(bytes));
        }
        self.kernel.is_some() && (is_ptx || self.toolkit.is_some())
    }
}

/// `None` also where the bytes end inside the name.
fn name_after(bytes: &[u8], start: &[u8]) -> Option<String> {
    let rest = &bytes[memmem::find(bytes, start)? + start.len()..];
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let length = rest.iter().take(LONGEST_NAME).take_while(|byte| is_part(byte)).count();
    (length < rest.len()).then(|| String::from_utf8_lossy(&rest[..length]).into())
}

fn in_header(cubin: &[u8]) -> Option<Version> {
    let version = number(cubin, 20, 4)
        .filter(|_| cubin.starts_with(b"\x7fELF") && cubin[7] == VERSION_IN_HEADER)? as u32;
    (version >= 70).then_some(Version { major: version / 10, minor: Some(version % 10) })
}

fn in_note(bytes: &[u8]) -> Option<Version> {
    let rest = &bytes[memmem::find(bytes, NOTE_START)? + NOTE_START.len()..];
    let release = str::from_utf8(&rest[..rest.iter().take(8).position(|&byte| byte == b',')?]).ok()?;
    let (major, minor) = release.split_once('.')?;
    Some(Version { major: major.parse().ok()?, minor: minor.parse().ok() })
}
