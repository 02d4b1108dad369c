//! Bytes that can be read at any offset: a file, or a member of an archive.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use super::error::ReadResult;

pub trait Source: Send + Sync {
    fn size(&self) -> u64;

    /// Fills `buffer` whole, or fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()>;

    /// Checks the checksum, where the source has one.
    fn verify(&self) -> ReadResult<()> {
        Ok(())
    }

    /// Says, before they are first read, that these bytes will be asked for again.
    fn keep(&self, _bytes: Range<u64>) {}

    /// Reads `length` bytes, or fewer where the source ends first.
    fn read_up_to(&self, offset: u64, length: u64) -> ReadResult<Vec<u8>> {
        let length = length.min(self.size().saturating_sub(offset)) as usize;
        let mut bytes = Vec::new();
        if length > 0 {
            bytes.try_reserve_exact(length).map_err(|_| io::ErrorKind::OutOfMemory)?;
            bytes.resize(length, 0);
            self.read_at(offset, &mut bytes)?;
        }
        Ok(bytes)
    }
}

/// Reads a range from its start to its end, in flat memory.
pub fn pieces(source: &dyn Source, range: Range<u64>) -> impl Iterator<Item = ReadResult<Vec<u8>>> {
    const PIECE: u64 = 1 << 20;
    range
        .clone()
        .step_by(PIECE as usize)
        .map(move |start| source.read_up_to(start, PIECE.min(range.end - start)))
}

pub struct DiskFile {
    file: File,
    size: u64,
}

impl DiskFile {
    /// Refuses all but a regular file. Without the flag, opening a FIFO would wait for a writer.
    pub fn open(path: &Path) -> ReadResult<Self> {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let found = file.metadata()?;
        if !found.is_file() {
            bail!(NotAnInput, "it is not a regular file");
        }
        Ok(Self { file, size: found.len() })
    }

    pub fn of(file: File) -> ReadResult<Self> {
        let size = file.metadata()?.len();
        Ok(Self { file, size })
    }
}

impl Source for DiskFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        Ok(self.file.read_exact_at(buffer, offset)?)
    }
}

impl Source for Arc<dyn Source> {
    fn size(&self) -> u64 {
        (**self).size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        (**self).read_at(offset, buffer)
    }
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
        let bytes = self.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

/// Adapts a source for code that wants `Read` and `Seek`.
pub struct Reader<'a> {
    source: &'a dyn Source,
    position: u64,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, position: 0 }
    }
}

impl io::Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (buffer.len() as u64).min(self.source.size().saturating_sub(self.position)) as usize;
        if length > 0 {
            self.source.read_at(self.position, &mut buffer[..length])?;
        }
        self.position += length as u64;
        Ok(length)
    }
}

impl io::Seek for Reader<'_> {
    fn seek(&mut self, from: io::SeekFrom) -> io::Result<u64> {
        let position = match from {
            io::SeekFrom::Start(offset) => Some(offset),
            io::SeekFrom::End(offset) => self.source.size().checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A buffer that slides forward over a source, so that a compressed one is inflated once.
pub struct Window<'a> {
    source: &'a dyn Source,
    buffer: Vec<u8>,
    start: u64,
    filled: usize,
}

impl<'a> Window<'a> {
    pub const CAPACITY: u64 = 256 << 10;

    pub fn new(source: &'a dyn Source) -> Self {
        Self::with_capacity(source, Self::CAPACITY)
    }

    /// A small one suits reads that hop over most of a file.
    pub fn with_capacity(source: &'a dyn Source, capacity: u64) -> Self {
        Self { source, buffer: vec![0; source.size().min(capacity) as usize], start: 0, filled: 0 }
    }

    /// Reads a range through the window, which slides along with it.
    pub fn reader(&mut self, range: Range<u64>) -> impl io::BufRead + use<'_, 'a> {
        WindowReader { window: self, range }
    }

    pub fn source_size(&self) -> u64 {
        self.source.size()
    }

    /// The buffered bytes from `offset` on: at least `wanted`, unless the source ends first.
    pub fn at(&mut self, offset: u64, wanted: usize) -> ReadResult<&[u8]> {
        let size = self.source.size();
        let offset = offset.min(size);
        let end = self.start + self.filled as u64;
        let buffered = (self.start..=end).contains(&offset);
        if !buffered || (end - offset < wanted as u64 && end < size) {
            let kept = if buffered { (end - offset) as usize } else { 0 };
            self.buffer.copy_within(self.filled - kept..self.filled, 0);
            self.start = offset;
            self.filled = (size - offset).min(self.buffer.len() as u64) as usize;
            self.source.read_at(offset + kept as u64, &mut self.buffer[kept..self.filled])?;
        }
        Ok(&self.buffer[(offset - self.start) as usize..self.filled])
    }
}

struct WindowReader<'w, 'a> {
    window: &'w mut Window<'a>,
    range: Range<u64>,
}

impl io::BufRead for WindowReader<'_, '_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let left = self.range.end.saturating_sub(self.range.start);
        let bytes = self.window.at(self.range.start, usize::from(left > 0))?;
        Ok(&bytes[..left.min(bytes.len() as u64) as usize])
    }

    fn consume(&mut self, length: usize) {
        self.range.start += length as u64;
    }
}

impl io::Read for WindowReader<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = io::BufRead::fill_buf(self)?.read(buffer)?;
        io::BufRead::consume(self, length);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    struct Counted(Vec<u8>, AtomicU64);

    impl Source for Counted {
        fn size(&self) -> u64 {
            self.0.size()
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> ReadResult<()> {
            self.1.fetch_add(buffer.len() as u64, Ordering::Relaxed);
            self.0.read_at(offset, buffer)
        }
    }

    #[test]
    fn a_window_gives_the_right_bytes_and_reads_each_once_going_forward() {
        let mut random = fastrand::Rng::with_seed(1);
        let source = Counted((0..1_000_000).map(|_| random.u8(..)).collect(), AtomicU64::new(0));
        let mut window = Window::new(&source);
        let mut check = |offset: usize| {
            let (bytes, rest) = (window.at(offset as u64, 300).unwrap(), &source.0[offset..]);
            assert!(bytes.len() >= rest.len().min(300) && rest.starts_with(bytes), "{offset}");
        };
        (0..=1_000_000).step_by(250).for_each(&mut check);
        assert_eq!(source.1.load(Ordering::Relaxed), 1_000_000);
        (0..200).for_each(|_| check(random.usize(..=1_000_000)));
    }
}
