//! A file's bytes after an edit.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::read::elf::Linkage;
use crate::read::elf::edit::{self, Patched};
use crate::support::interrupt::refuse_if_interrupted;
use crate::support::{DiskFile, Limits, ReadResult, Source, pieces};

pub enum EditedBytes {
    Patched(Patched),
    Whole(Box<dyn Source>),
}

impl EditedBytes {
    /// A file that must be rebuilt is written to `scratch`.
    pub fn edited(
        original: Box<dyn Source>,
        before: &Linkage,
        after: &Linkage,
        limits: &Limits,
        scratch: &Path,
    ) -> ReadResult<Self> {
        /// Rebuilding holds the whole file in memory.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        if let Some(patches) = edit::patches(&*original, limits, before, after)? {
            return Ok(Self::Patched(Patched { original, patches }));
        }
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        edit::rebuild(&*original, limits, before, after, BufWriter::new(File::create(scratch)?))?;
        Ok(Self::Whole(Box::new(DiskFile::open(scratch)?)))
    }

    pub fn source(&self) -> &dyn Source {
        match self {
            Self::Patched(patched) => patched,
            Self::Whole(source) => &**source,
        }
    }
}

pub fn for_each_piece(
    source: &dyn Source,
    range: Range<u64>,
    mut take: impl FnMut(&[u8]) -> ReadResult<()>,
) -> ReadResult<()> {
    for piece in pieces(source, range) {
        refuse_if_interrupted()?;
        take(&piece?)?;
    }
    Ok(())
}

pub fn copy(source: &dyn Source, range: Range<u64>, output: &mut impl Write) -> ReadResult<()> {
    for_each_piece(source, range, |piece| Ok(output.write_all(piece)?))
}
