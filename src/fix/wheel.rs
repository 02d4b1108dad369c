//! Writes a wheel with some members replaced. The others are copied as they are compressed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use zip::result::{ZipError, ZipResult};
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::content::EditedBytes;
use super::member::{Compressed, compress};
use super::record;
use crate::read::input::{Entry, Package, dist_info_files};
use crate::support::interrupt::{self, refuse_if_interrupted};
use crate::support::{ErrorKind, ReadResult};

pub fn write<'a>(
    package: &'a Package,
    mut edited: Vec<(&'a Entry, Compressed)>,
    output: &Path,
) -> ReadResult<()> {
    let dist_info = |wanted| dist_info_files(&package.entries, wanted);
    if let Some(signature) = dist_info("RECORD.jws").chain(dist_info("RECORD.p7s")).next() {
        bail!(Unsupported, "it is signed in {}; fix it before signing", signature.path);
    }
    let mut records = Vec::new();
    for (number, entry) in dist_info("RECORD").enumerate() {
        if let Some(text) = record::rewrite(entry, package, &edited)? {
            let (content, stream) =
                (EditedBytes::Whole(Box::new(text.into_bytes())), format!("RECORD.{number}"));
            records.push((entry, compress(&content, None, &output.with_file_name(stream))?));
        }
    }
    edited.append(&mut records);
    let by_header =
        edited.into_iter().filter_map(|(entry, member)| Some((entry.header_offset()?, member))).collect();
    assemble(&package.location, &by_header, output).map_err(|error| match error {
        ZipError::Io(error) => error.into(),
        other => ErrorKind::Io.because(other.to_string()),
    })
}

/// Sets a failed write aside, and goes on as if it had worked. A `ZipWriter` that is dropped finishes its
/// archive, and prints to stderr if that fails too.
struct WheelWriter<'a> {
    file: &'a File,
    failure: &'a Cell<Option<io::Error>>,
}

impl Write for WheelWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = self.file.stream_position()? + bytes.len() as u64;
        if let Err(error) = self.file.write_all(bytes) {
            self.failure.set(Some(error));
            self.file.seek(SeekFrom::Start(end))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for WheelWriter<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

fn assemble(original: &Path, edited: &BTreeMap<u64, Compressed>, output: &Path) -> ZipResult<()> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(original)?))?;
    if archive.offset() != 0 || archive.has_duplicate_names() {
        return Err(io::Error::other("a copy would lose its launcher, or members that share a name").into());
    }
    let (file, failure) = (File::create(output)?, Cell::new(None));
    let mut writer =
        ZipWriter::new(BufWriter::with_capacity(1 << 20, WheelWriter { file: &file, failure: &failure }));
    let check_writes = || failure.take().map_or(Ok(()), Err);
    writer.set_raw_comment(archive.comment().into())?;
    let mut deflated = Vec::new();
    for index in 0..archive.len() {
        refuse_if_interrupted()?;
        check_writes()?;
        let member = archive.by_index_raw(index)?;
        let Some(new) = edited.get(&member.header_start()) else {
            writer.raw_copy_file(member)?;
            continue;
        };
        let mut stream = File::open(&new.stream)?;
        let is_large = new.size.max(stream.metadata()?.len()) >= u32::MAX.into();
        writer.start_file(
            member.name()?,
            member.options().compression_method(CompressionMethod::STORE).large_file(is_large),
        )?;
        interrupt::copy(&mut stream, &mut writer)?;
        // SAFETY: these are the size and the checksum of what the stream inflates to.
        unsafe { writer.set_file_metadata(new.size, new.crc32)? };
        deflated.push(index);
    }
    writer.finish()?.flush()?;
    check_writes()?;
    mark_as_deflated(&file, ZipArchive::new(BufReader::new(File::open(output)?))?, &deflated)
}

/// The zip crate takes a finished stream only as a stored member, so the method is set afterwards.
fn mark_as_deflated(file: &File, archive: ZipArchive<BufReader<File>>, members: &[usize]) -> ZipResult<()> {
    const DEFLATE: u16 = 8;
    /// The zip versions that added deflate and zip64.
    const VERSIONS: [u16; 2] = [20, 45];
    for &index in members {
        let member = archive.by_index_data(index)?;
        let version = VERSIONS[usize::from(member.size().max(member.header_start()) >= u32::MAX.into())];
        for fields in [member.header_start() + 4, member.central_header_start() + 6] {
            file.write_all_at(&version.to_le_bytes(), fields)?;
            file.write_all_at(&DEFLATE.to_le_bytes(), fields + 4)?;
        }
    }
    Ok(())
}
