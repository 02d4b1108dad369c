//! `/etc/ld.so.conf`, from which the container toolkit makes the loader's cache again at every start.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::read::input::Files;
use crate::support::Pattern;

pub struct Line {
    pub folder: PathBuf,
    pub file: PathBuf,
    /// From 1.
    pub number: usize,
}

/// In the order in which `ldconfig` meets them.
pub fn folders(files: &Files) -> Vec<Line> {
    let mut lines = Vec::new();
    read(files, "/etc/ld.so.conf".as_ref(), &mut HashSet::new(), &mut lines);
    lines
}

fn read(files: &Files, file: &Path, seen: &mut HashSet<PathBuf>, lines: &mut Vec<Line>) {
    const MOST_FILES: usize = 1000;
    if seen.len() >= MOST_FILES || !files.canonicalize(file).is_ok_and(|real| seen.insert(real)) {
        return;
    }
    for (line, number) in files.read_text(file).unwrap_or_default().lines().zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.starts_with('/') {
            lines.push(Line { folder: line.into(), file: file.into(), number });
        }
        for glob in line.strip_prefix("include").into_iter().flat_map(str::split_whitespace) {
            let glob = file.with_file_name(glob);
            let name = glob.file_name().and_then(|name| name.to_str()?.parse::<Pattern>().ok());
            let is_named = |child: &PathBuf| {
                name.as_ref()
                    .zip(child.file_name())
                    .is_some_and(|(name, own)| name.matches(&own.to_string_lossy()))
            };
            for child in files.children(glob.parent().unwrap_or(file)).into_iter().filter(is_named) {
                read(files, &child, seen, lines);
            }
        }
    }
}
