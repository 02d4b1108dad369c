//! A sparse file in a pax tar, as GNU tar and bsdtar write it. The tar crate reads only GNU's older form.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::PathBuf;

use crate::support::{ErrorKind, ReadResult};

const BLOCK: u64 = 512;
const MOST_PARTS: u64 = 1 << 16;

pub struct SparseFile {
    /// The member itself has a made-up name.
    pub name: PathBuf,
    pub size: u64,
}

impl SparseFile {
    /// `None` for any other member.
    pub fn of(member: &mut tar::Entry<impl Read>) -> ReadResult<Option<Self>> {
        let (mut name, mut size, mut is_sparse, mut is_current) = (None, None, false, false);
        for extension in member.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = extension.key().ok().and_then(|key| key.strip_prefix("GNU.sparse.")) else {
                continue;
            };
            is_sparse = true;
            match key {
                "name" => name = extension.value().ok().map(PathBuf::from),
                "realsize" => size = extension.value().ok().and_then(|text| text.parse().ok()),
                "major" => is_current = extension.value() == Ok("1"),
                _ => {}
            }
        }
        match name.zip(size) {
            Some((name, size)) if is_current => Ok(Some(Self { name, size })),
            _ if is_sparse => bail!(Unsupported, "a sparse member is not in GNU tar's format 1.0"),
            _ => Ok(None),
        }
    }

    /// The file with its holes. The member starts with a map: a count, and each part's offset and length.
    pub fn expand<R: Read>(&self, member: R) -> ReadResult<WithHoles<R>> {
        let damaged = || ErrorKind::Corrupt.because("the map of a sparse member is damaged");
        let (mut data, mut map_size) = (BufReader::new(member), 0);
        let mut number = || -> ReadResult<u64> {
            let mut line = Vec::new();
            map_size += data.by_ref().take(32).read_until(b'\n', &mut line)? as u64;
            String::from_utf8_lossy(&line).trim_end().parse().map_err(|_| damaged())
        };
        let (count, mut parts) = (number()?, Vec::<Range<u64>>::new());
        if count > MOST_PARTS {
            bail!(PastLimit, "a sparse member is past the limit of {MOST_PARTS} parts");
        }
        for _ in 0..count {
            let start = number()?;
            if parts.last().is_some_and(|last| start < last.end) {
                return Err(damaged());
            }
            parts.push(start..start.saturating_add(number()?));
        }
        io::copy(&mut data.by_ref().take(map_size.next_multiple_of(BLOCK) - map_size), &mut io::sink())?;
        parts.reverse();
        Ok(WithHoles { data, parts, position: 0 })
    }
}

/// Goes on with zeros after the last part.
pub struct WithHoles<R> {
    data: BufReader<R>,
    /// The next is the last.
    parts: Vec<Range<u64>>,
    position: u64,
}

impl<R: Read> Read for WithHoles<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.parts.pop_if(|part| part.end <= self.position).is_some() {}
        let length = match self.parts.last() {
            Some(part) if part.start <= self.position => {
                self.data.by_ref().take(part.end - self.position).read(buffer)?
            }
            next => {
                io::repeat(0).take(next.map_or(u64::MAX, |part| part.start - self.position)).read(buffer)?
            }
        };
        self.position += length as u64;
        Ok(length)
    }
}
