//! Of the files in a compressed layer, keeps the bytes that `doctor` reads. They go to temporary files that
//! have no name, so none is left behind, however elfcheck ends.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::extents::Extents;
use crate::read::input::ELF_MAGIC;
use crate::read::input::tree::FileBytes;
use crate::read::scan::bytes_for_tables;
use crate::support::{ErrorKind, Limits, ReadError, ReadResult, Source, file_name, pieces};

/// A smaller library is not worth parsing for what to leave out.
const SMALL: u64 = 1 << 20;
/// Enough to say what a file is.
const HEAD: u64 = 512;

#[derive(Clone, Copy)]
pub struct Keeping<'a> {
    pub limits: &'a Limits,
    /// A user's rule may read any fact of an ELF file.
    pub whole_elf_files: bool,
    /// The archive may be a saved image, whose blobs are read again.
    pub blobs: bool,
}

pub struct Keeper<'a> {
    keeping: Keeping<'a>,
    store: Arc<Temporary>,
    writer: BufWriter<File>,
    stored: u64,
    /// Holds one large ELF file at a time, since its tables say only at its end which bytes matter.
    scratch: File,
    buffer: Vec<u8>,
}

/// The first bytes of a temporary file.
struct Temporary(File, u64);

impl Source for Temporary {
    fn size(&self) -> u64 {
        self.1
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        Ok(self.0.read_exact_at(buffer, offset)?)
    }
}

fn no_room(error: io::Error) -> ReadError {
    ErrorKind::Io.because(format!("cannot write a temporary file: {error}; TMPDIR names another folder"))
}

/// Python's sources, installers' records, the system's settings, and the header with CUDA's release.
pub fn is_read_as_text(path: &str) -> bool {
    let ends = [
        ".py",
        ".ipynb",
        ".pth",
        "/pyvenv.cfg",
        "/uv.lock",
        "/poetry.lock",
        "/os-release",
        ".list",
        "/cuda_runtime_api.h",
    ];
    let folders = [".dist-info/", ".egg-info/", "/conda-meta/", "/etc/"];
    ends.iter().any(|end| path.ends_with(end)) || folders.iter().any(|folder| path.contains(folder))
}

/// Such a program is searched for its release.
fn is_cuda_compiler(path: &str) -> bool {
    file_name(path).starts_with("ptxas") || file_name(path) == "nvcc"
}

fn may_be_blob(path: &str) -> bool {
    let name = file_name(path);
    let is_marked = name.contains(".tar") || name.ends_with(".json") || name.starts_with("sha256:");
    path.starts_with("/blobs/") || (is_marked && path.matches('/').count() <= 2)
}

impl<'a> Keeper<'a> {
    pub fn new(keeping: Keeping<'a>) -> ReadResult<Self> {
        let (store, scratch) =
            (tempfile::tempfile().map_err(no_room)?, tempfile::tempfile().map_err(no_room)?);
        let writer = BufWriter::with_capacity(SMALL as usize, store.try_clone()?);
        let store = Arc::new(Temporary(store, u64::MAX));
        Ok(Self { keeping, store, writer, stored: 0, scratch, buffer: vec![0; SMALL as usize / 4] })
    }

    /// Reads `size` bytes, which can be read back after `finish`. `is_text` keeps all, whatever the path.
    pub fn keep(
        &mut self,
        path: &Path,
        is_text: bool,
        size: u64,
        reader: &mut dyn Read,
    ) -> ReadResult<FileBytes> {
        let (path, mut head) = (path.to_string_lossy(), vec![0; size.min(HEAD) as usize]);
        reader.read_exact(&mut head)?;
        let is_elf = head.starts_with(ELF_MAGIC);
        let is_whole = is_text
            || is_read_as_text(&path)
            || (self.keeping.blobs && may_be_blob(&path))
            || (is_elf && (size <= SMALL || self.keeping.whole_elf_files || is_cuda_compiler(&path)));
        let whole = &mut head.as_slice().chain(reader);
        let (ranges, checksum) = if is_whole {
            copy(whole, size, &mut self.buffer, |bytes, _| self.writer.write_all(bytes))?;
            (vec![0..size; 1], None)
        } else if is_elf {
            let mut hasher = crc32fast::Hasher::new();
            copy(whole, size, &mut self.buffer, |bytes, offset| {
                hasher.update(bytes);
                self.scratch.write_all_at(bytes, offset)
            })?;
            (self.store_tables(&path, size)?, Some(hasher.finalize()))
        } else {
            copy(whole, size, &mut self.buffer, |_, _| Ok(()))?;
            self.writer.write_all(&head).map_err(no_room)?;
            (vec![0..head.len() as u64; 1], None)
        };
        let place = |range: Range<u64>| {
            let offset = self.stored;
            self.stored += range.end - range.start;
            (range, offset)
        };
        let pieces = ranges.into_iter().map(place).collect();
        Ok(FileBytes { source: Arc::new(Extents { base: self.store.clone(), size, pieces }), checksum })
    }

    fn store_tables(&mut self, path: &str, size: u64) -> ReadResult<Vec<Range<u64>>> {
        let file = Temporary(self.scratch.try_clone()?, size);
        let ranges = bytes_for_tables(&file, path, self.keeping.limits);
        for piece in ranges.iter().flat_map(|range| pieces(&file, range.clone())) {
            self.writer.write_all(&piece?).map_err(no_room)?;
        }
        Ok(ranges)
    }

    pub fn finish(mut self) -> ReadResult<()> {
        self.writer.flush().map_err(no_room)
    }
}

/// `write` gets each piece with its offset.
fn copy(
    reader: &mut dyn Read,
    size: u64,
    buffer: &mut [u8],
    mut write: impl FnMut(&[u8], u64) -> io::Result<()>,
) -> ReadResult<()> {
    let step = buffer.len();
    for offset in (0..size).step_by(step) {
        let piece = &mut buffer[..(size - offset).min(step as u64) as usize];
        reader.read_exact(piece)?;
        write(piece, offset).map_err(no_room)?;
    }
    Ok(())
}
