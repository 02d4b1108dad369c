//! Wraps `auditwheel repair`, which has no hooks, and finds the wheels that it wrote.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use crate::read::elf;
use crate::support::{DiskFile, Limits, Pattern, UsageError, file_name};

pub struct AuditwheelRepair {
    arguments: Vec<OsString>,
    folder: PathBuf,
    pub excluded: Vec<Pattern>,
    /// The library for want of which auditwheel stopped.
    pub not_located: Option<String>,
}

pub enum AuditwheelOutcome {
    Wrote(Vec<PathBuf>),
    /// auditwheel failed, or only printed its help.
    Exited(u8),
}

impl AuditwheelRepair {
    /// Follows argparse: a long option may be cut short, and a value may be attached.
    pub fn parse(arguments: Vec<OsString>) -> Result<Self, UsageError> {
        let is_verbosity =
            |word: &&OsString| word.as_bytes().starts_with(b"-v") || word.as_bytes().starts_with(b"--verb");
        let mut words = arguments.iter().skip_while(is_verbosity).map(|word| word.as_bytes());
        if words.next() != Some(b"repair") {
            return Err(String::from("usage: elfcheck auditwheel [OPTIONS] repair ARGS...").into());
        }
        let (mut folder, mut excluded) = (PathBuf::from("wheelhouse"), Vec::new());
        while let Some(word) = words.next().filter(|word| *word != b"--") {
            let (option, attached) = match word.iter().position(|&byte| byte == b'=') {
                Some(equals) if word.starts_with(b"--") || word.starts_with(b"-w=") => {
                    (&word[..equals], Some(&word[equals + 1..]))
                }
                _ if word.starts_with(b"-w") && word.len() > 2 => (&word[..2], Some(&word[2..])),
                _ => (word, None),
            };
            let abbreviates = |long: &str| option.len() > 2 && long.as_bytes().starts_with(option);
            let mut value = || OsStr::from_bytes(attached.or_else(|| words.next()).unwrap_or_default());
            if option == b"-w" || abbreviates("--wheel-dir") {
                folder = value().into();
            } else if abbreviates("--exclude") {
                excluded.push(from_fnmatch(&value().to_string_lossy()));
            }
        }
        Ok(Self { arguments, folder, excluded, not_located: None })
    }

    pub fn run(&mut self) -> Result<AuditwheelOutcome, UsageError> {
        let before = self.wheels();
        let status = self.follow().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                "auditwheel is not on PATH; install it with `pip install auditwheel patchelf`".into()
            }
            _ => format!("cannot run auditwheel: {error}"),
        })?;
        if !status.success() || self.arguments.iter().any(|word| word == "-h" || word == "--help") {
            return Ok(AuditwheelOutcome::Exited(
                status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(2) as u8,
            ));
        }
        let mut written: Vec<_> = self.wheels().difference(&before).map(|(path, _)| path.clone()).collect();
        // Another build may be writing to the same folder.
        let given: Vec<_> =
            self.arguments.iter().filter_map(|word| name_before_platform(word.as_ref())).collect();
        let is_ours = |path: &PathBuf| name_before_platform(path).is_some_and(|name| given.contains(&name));
        if written.iter().any(is_ours) {
            written.retain(is_ours);
        }
        if written.is_empty() {
            bail!("auditwheel wrote no wheel into {}, so nothing was checked", self.folder.display());
        }
        Ok(AuditwheelOutcome::Wrote(written))
    }

    /// The wheels that auditwheel was given.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.arguments.iter().map(PathBuf::from).filter(|path| name_before_platform(path).is_some()).collect()
    }

    /// Only auditwheel's log tells which libraries a pattern for paths has left out.
    fn follow(&mut self) -> io::Result<ExitStatus> {
        // Stdout is kept for the report.
        let mut child = Command::new("auditwheel")
            .args(&self.arguments)
            .stdout(io::stderr())
            .stderr(Stdio::piped())
            .spawn()?;
        for line in child
            .stderr
            .take()
            .into_iter()
            .flat_map(|log| BufReader::new(log).split(b'\n').map_while(Result::ok))
        {
            let _ = io::stderr().write_all(&[&line[..], b"\n"].concat());
            let line = String::from_utf8_lossy(&line);
            if let Some((_, rest)) = line.split_once("because required library \"") {
                self.not_located = rest.strip_suffix("\" could not be located").map(Into::into);
            }
            if let Some(path) = line.strip_prefix("INFO:auditwheel.lddtree:Excluding ") {
                self.excluded.extend(path.contains('/').then(|| Pattern::literal(&needed_as(path))));
            }
        }
        child.wait()
    }

    /// Each wheel in the folder, with a stamp that any rewrite changes, even one to the same bytes.
    fn wheels(&self) -> BTreeSet<(PathBuf, (u64, u64, i64, i64))> {
        let folder = if self.folder.as_os_str().is_empty() { Path::new(".") } else { &self.folder };
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let stamped = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            Some((path, (metadata.ino(), metadata.size(), metadata.ctime(), metadata.ctime_nsec())))
        };
        paths.filter(|path| name_before_platform(path).is_some()).filter_map(stamped).collect()
    }
}

/// Python takes any run of stars as one, and a bracket that never closes as itself.
fn from_fnmatch(pattern: &str) -> Pattern {
    let mut characters = Vec::from_iter(pattern.chars());
    characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    let pattern = String::from_iter(characters);
    let (closed, rest) = pattern.split_at(pattern.rfind(']').map_or(0, |at| at + 1));
    format!("{closed}{}", rest.replace('[', "[[]")).parse().unwrap_or_else(|_| Pattern::literal(&pattern))
}

/// The name that files have for the library at a path.
fn needed_as(path: &str) -> String {
    let library = DiskFile::open(path.as_ref()).and_then(|file| elf::read(&file, &Limits::default(), &[]));
    library.ok().and_then(|library| library.soname).unwrap_or_else(|| file_name(path).into())
}

/// The part of a wheel's file name that a repair keeps, normalised as auditwheel may do.
fn name_before_platform(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    Some(name.strip_suffix(".whl")?.rsplit_once('-')?.0.to_lowercase().replace('.', "_"))
}
