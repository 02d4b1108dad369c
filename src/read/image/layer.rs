//! Reads a tar, compressed or not, as a list of members.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tar::EntryType;

use super::extents::Extents;
use super::keep::{Keeper, Keeping, is_read_as_text};
use super::sparse::SparseFile;
use super::stream::{Ahead, LayerCompression, Verified, verify};
use crate::read::input::tree::{Access, FileBytes, TreeNode};
use crate::support::{ErrorKind, ReadError, ReadResult, Reader, Source, enforce};

/// As Linux limits a path.
const LONGEST_PATH: usize = 4096;
/// The tar crate holds a member's long names and attributes in memory.
const LARGEST_HEADERS: u64 = 1 << 20;

pub struct LayerEntry {
    /// Absolute, without `.` and `..`.
    pub path: PathBuf,
    pub kind: LayerEntryKind,
    pub access: Option<Access>,
}

pub enum LayerEntryKind {
    Node(TreeNode),
    HardLink(PathBuf),
}

pub struct ImageLayer {
    pub bytes: Arc<dyn Source>,
    /// Of the bytes as they are, and of the tar once it is decompressed.
    pub digest: Option<String>,
    pub diff_id: Option<String>,
}

/// What all layers of an image have used of the limits.
#[derive(Default)]
pub struct UnpackedSoFar {
    members: AtomicU64,
    size: AtomicU64,
}

/// Bounds what is read, and notes where the bytes end.
struct Watched<'a, R> {
    reader: R,
    watch: &'a Watch,
}

#[derive(Default)]
struct Watch {
    allowed: Cell<u64>,
    has_ended: Cell<bool>,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.watch.has_ended.set(length == 0 && !buffer.is_empty());
        let reason = || format!("the headers of one member are past the limit of {LARGEST_HEADERS} bytes");
        let left = self.watch.allowed.get().checked_sub(length as u64);
        self.watch.allowed.set(left.ok_or_else(|| ErrorKind::PastLimit.because(reason()))?);
        Ok(length)
    }
}

impl<R: Seek> Seek for Watched<'_, R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}

impl ImageLayer {
    /// A file is kept by its name. Where only a later hard link has a telling name, as when packages are
    /// linked from a store, the layer is read once more.
    pub fn read(&self, keeping: Keeping, usage: &UnpackedSoFar) -> ReadResult<Vec<LayerEntry>> {
        let members = self.read_once(keeping, usage, &HashSet::new())?;
        let is_text = |path: &Path| is_read_as_text(&path.to_string_lossy());
        let linked = HashSet::from_iter(members.iter().filter_map(|member| match &member.kind {
            LayerEntryKind::HardLink(target) if is_text(&member.path) && !is_text(target) => Some(&**target),
            _ => None,
        }));
        if linked.is_empty() || LayerCompression::of(&*self.bytes)?.is_none() {
            return Ok(members);
        }
        self.read_once(keeping, &UnpackedSoFar::default(), &linked)
    }

    fn read_once(
        &self,
        keeping: Keeping,
        usage: &UnpackedSoFar,
        linked_texts: &HashSet<&Path>,
    ) -> ReadResult<Vec<LayerEntry>> {
        let (digest, watch) = (self.digest.as_deref(), Watch::default());
        let reader = MemberReader { keeping, usage, linked_texts, watch: &watch };
        let members = match LayerCompression::of(&*self.bytes)? {
            None => {
                verify(&*self.bytes, digest.or(self.diff_id.as_deref()))?;
                let mut archive =
                    tar::Archive::new(Watched { reader: Reader::new(&*self.bytes), watch: &watch });
                reader.read(archive.entries_with_seek()?, Some(&self.bytes))
            }
            // The blob's digest is the cheaper one, and vouches for the content too.
            Some(compression) => std::thread::scope(|scope| {
                let compressed = Ahead::start(scope, Verified::new(Reader::new(&*self.bytes), digest));
                let diff_id = self.diff_id.as_deref().filter(|_| digest.is_none());
                let mut plain = Verified::new(Ahead::start(scope, compression.decoder(compressed)?), diff_id);
                let members = reader.read(
                    tar::Archive::new(Watched { reader: &mut plain, watch: &watch }).entries()?,
                    None,
                )?;
                let rest = io::copy(&mut plain.take(keeping.limits.inflated_size), &mut io::sink())?;
                usage.add(0, rest + 1, keeping).map(|()| members)
            })
            // A wrong digest is the cause of whatever else went wrong.
            .or_else(|error: ReadError| match error.kind {
                ErrorKind::PastLimit => Err(error),
                _ => verify(&*self.bytes, digest).and(Err(error)),
            }),
        };
        // Some builders leave out the blocks that end a tar. Only a digest tells that from a cut.
        let is_cut =
            watch.has_ended.get() && (members.is_err() || digest.or(self.diff_id.as_deref()).is_none());
        match members {
            _ if is_cut => Err(cut_short()),
            Err(error) if error.kind == ErrorKind::Truncated => Err(cut_short()),
            other => other,
        }
    }
}

fn cut_short() -> ReadError {
    ErrorKind::Truncated.because("the tar is cut short")
}

/// An error that is not the system's comes from the tar or its compression.
fn damaged(error: io::Error) -> ReadError {
    let is_systems =
        error.raw_os_error().is_some() || error.get_ref().is_some_and(|inner| inner.is::<ReadError>());
    match ReadError::from(error) {
        error if is_systems || error.kind != ErrorKind::Io => error,
        error => ErrorKind::Corrupt.because(format!("the tar is damaged: {error}")),
    }
}

impl UnpackedSoFar {
    fn add(&self, members: u64, size: u64, keeping: Keeping) -> ReadResult<()> {
        let add =
            |total: &AtomicU64, more: u64| total.fetch_add(more, Ordering::Relaxed).saturating_add(more);
        enforce(
            "the number of members",
            add(&self.members, members),
            keeping.limits.members,
            "--max-members",
        )?;
        enforce(
            "the inflated size",
            add(&self.size, size),
            keeping.limits.inflated_size,
            "--max-inflated-size",
        )
    }
}

struct MemberReader<'a> {
    keeping: Keeping<'a>,
    usage: &'a UnpackedSoFar,
    linked_texts: &'a HashSet<&'a Path>,
    watch: &'a Watch,
}

impl<'a> MemberReader<'a> {
    /// `plain` is the tar itself, where it is not compressed. Its files are then read from there.
    fn read<R: Read>(
        &self,
        entries: tar::Entries<R>,
        plain: Option<&Arc<dyn Source>>,
    ) -> ReadResult<Vec<LayerEntry>> {
        let (mut members, mut keeper) = (Vec::new(), None);
        self.watch.allowed.set(LARGEST_HEADERS);
        for entry in entries {
            let mut entry = entry.map_err(damaged)?;
            let sparse =
                if entry.header().entry_type().is_file() { SparseFile::of(&mut entry)? } else { None };
            let (size, path) = match &sparse {
                Some(file) => (file.size.max(entry.size()), inside_root(&file.name)?),
                None => (entry.size(), inside_root(&entry.path().map_err(damaged)?)?),
            };
            self.usage.add(
                1,
                size.saturating_add(LARGEST_HEADERS - self.watch.allowed.get().min(LARGEST_HEADERS)),
                self.keeping,
            )?;
            self.watch.allowed.set(size.saturating_add(LARGEST_HEADERS));
            let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
            let kind = match entry.header().entry_type() {
                EntryType::XGlobalHeader => continue,
                EntryType::Link => LayerEntryKind::HardLink(inside_root(&target)?),
                EntryType::Symlink => {
                    LayerEntryKind::Node(TreeNode::Link(inside_root(&target).map(|_| target)?))
                }
                EntryType::Char | EntryType::Block | EntryType::Fifo => {
                    LayerEntryKind::Node(TreeNode::Special)
                }
                kind if kind.is_dir() || entry.path_bytes().ends_with(b"/") => {
                    LayerEntryKind::Node(TreeNode::folder())
                }
                kind => {
                    let is_text = self.linked_texts.contains(&*path);
                    let bytes = match (plain, &sparse) {
                        (Some(tar), None) if !kind.is_gnu_sparse() => {
                            in_place(tar, entry.raw_file_position(), size)?
                        }
                        (_, None) => self.keeper(&mut keeper)?.keep(
                            &path,
                            is_text,
                            size,
                            &mut DamageReader(&mut entry),
                        )?,
                        (_, Some(file)) => {
                            let mut whole = file.expand(DamageReader(&mut entry))?;
                            self.keeper(&mut keeper)?.keep(&path, is_text, file.size, &mut whole)?
                        }
                    };
                    LayerEntryKind::Node(TreeNode::File(bytes))
                }
            };
            if plain.is_none() {
                io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
            }
            self.watch.allowed.set(LARGEST_HEADERS);
            members.push(LayerEntry { path, kind, access: access(entry.header()) });
        }
        keeper.map_or(Ok(()), Keeper::finish).map(|()| members)
    }

    /// Made on first use, since a plain tar needs no temporary file.
    fn keeper<'k>(&self, made: &'k mut Option<Keeper<'a>>) -> ReadResult<&'k mut Keeper<'a>> {
        match made {
            Some(keeper) => Ok(keeper),
            None => Ok(made.insert(Keeper::new(self.keeping)?)),
        }
    }
}

fn access(header: &tar::Header) -> Option<Access> {
    Some(Access { mode: header.mode().ok()?, user: header.uid().ok()?, group: header.gid().ok()? })
}

/// A member's bytes, whose errors go through `damaged`.
struct DamageReader<R>(R);

impl<R: Read> Read for DamageReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(buffer).map_err(damaged)?)
    }
}

fn in_place(tar: &Arc<dyn Source>, offset: u64, size: u64) -> ReadResult<FileBytes> {
    if offset.saturating_add(size) > tar.size() {
        return Err(cut_short());
    }
    let source = Arc::new(Extents { base: tar.clone(), size, pieces: vec![(0..size, offset)] });
    Ok(FileBytes { source, checksum: None })
}

/// `..` stops at the root, as it does for a process there.
fn inside_root(name: &Path) -> ReadResult<PathBuf> {
    if name.as_os_str().len() > LONGEST_PATH {
        bail!(PastLimit, "the name or the link of a member is past the limit of {LONGEST_PATH} bytes");
    }
    let mut path = PathBuf::from("/");
    for part in name.components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::ParentDir => drop(path.pop()),
            _ => {}
        }
    }
    Ok(path)
}
