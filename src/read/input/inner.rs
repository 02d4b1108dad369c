//! Gives random access to an archive that is itself compressed, since its reads step back often.

use std::io::{self, Write};
use std::sync::Arc;

use super::block_cache::BlockCache;
use super::entry::Entry;
use crate::support::{DiskFile, ErrorKind, ReadResult, Source, pieces};

/// `source` is the entry's. Its checksum is verified on the way.
pub fn seekable(entry: &Entry, source: Box<dyn Source>) -> ReadResult<Arc<dyn Source>> {
    if entry.disk_path().is_some() {
        return Ok(source.into());
    }
    if entry.can_resume() {
        source.verify()?;
        return Ok(Arc::new(BlockCache::new(source)));
    }
    // Each step back would start from the beginning. The file has no name, so nothing can be left behind.
    let failed = |error: io::Error| ErrorKind::Io.because(format!("cannot write a temporary copy: {error}"));
    let mut file = tempfile::tempfile().map_err(failed)?;
    for piece in pieces(&*source, 0..source.size()) {
        file.write_all(&piece?).map_err(failed)?;
    }
    source.verify()?;
    Ok(Arc::new(DiskFile::of(file)?))
}
