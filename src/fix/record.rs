//! Gives the edited members of a wheel their new lines in RECORD.

use std::collections::{HashMap, HashSet};

use super::member::Compressed;
use crate::input::record_row::{self, Row};
use crate::input::{Entry, Package};
use crate::support::error::{ErrorKind, ReadResult};
use crate::support::limits::METADATA_SIZE;
use crate::support::pattern::{file_name, normalise};

/// Only the lines of edited members change. `None` for a RECORD that lists none of them.
pub fn rewrite(
    record: &Entry,
    package: &Package,
    edited: &[(&Entry, Compressed)],
) -> ReadResult<Option<String>> {
    let old = read(record)?;
    let by_path: HashMap<_, _> =
        edited.iter().filter_map(|(entry, member)| Some((normalise(&entry.path)?, member))).collect();
    let members = HashSet::<_>::from_iter(package.entries.iter().filter_map(|entry| normalise(&entry.path)));
    let names = HashSet::<_>::from_iter(edited.iter().map(|(entry, _)| file_name(&entry.path)));
    let mut new = String::new();
    for [mark, text, ending] in record_row::lines(&old) {
        let row = Row::parse(text);
        let path = row.as_ref().and_then(|row| normalise(&row.path)).filter(|path| members.contains(path));
        if path.is_none() && text.split(['/', '\\', ',', ';', '"']).any(|part| names.contains(part.trim())) {
            // Its old hash would stay.
            let reason = format!("the line `{text}` of {} names no member; correct it first", record.path);
            return Err(ErrorKind::Unsupported.because(reason));
        }
        let line = row.zip(path.and_then(|path| by_path.get(&path))).map(|(row, member)| {
            Row { path: row.path, digest: &member.digest, size: &member.size.to_string() }.line()
        });
        new.extend([mark, line.as_deref().unwrap_or(text), ending]);
    }
    Ok((new != old).then_some(new))
}

fn read(record: &Entry) -> ReadResult<String> {
    if record.size > METADATA_SIZE {
        return Err(
            ErrorKind::PastLimit.because(format!("its RECORD is past the limit of {METADATA_SIZE} bytes"))
        );
    }
    let source = record.open()?;
    let bytes = source.read_up_to(0, record.size)?;
    source.verify()?;
    String::from_utf8(bytes).map_err(|_| {
        ErrorKind::Unsupported.because(format!("{} is not UTF-8; correct it first", record.path))
    })
}
