//! Gives the edited members of a wheel their new lines in RECORD.

use std::collections::{HashMap, HashSet};

use super::member::Compressed;
use crate::read::input::{Entry, Package, record_row};
use crate::support::{ErrorKind, ReadResult, file_name, normalise};

/// Only the lines of edited members change. `None` for a RECORD that lists none of them.
pub fn rewrite(
    record: &Entry,
    package: &Package,
    edited: &[(&Entry, Compressed)],
) -> ReadResult<Option<String>> {
    let not_text =
        |_| ErrorKind::Unsupported.because(format!("{} is not UTF-8; correct it first", record.path));
    let old = String::from_utf8(record.read_metadata()?).map_err(not_text)?;
    let by_path: HashMap<_, _> =
        edited.iter().filter_map(|(entry, member)| Some((normalise(&entry.path)?, member))).collect();
    let members = HashSet::<_>::from_iter(package.entries.iter().filter_map(|entry| normalise(&entry.path)));
    let names = HashSet::<_>::from_iter(edited.iter().map(|(entry, _)| file_name(&entry.path)));
    let (mut new, mut copied) = (String::new(), 0);
    for (place, row) in record_row::rows(&old) {
        let text = &old[place.clone()];
        let path = row.as_ref().and_then(|[path, ..]| normalise(path)).filter(|path| members.contains(path));
        if path.is_none() && text.split(['/', '\\', ',', ';', '"']).any(|part| names.contains(part.trim())) {
            // The edited member would keep its old hash.
            bail!(Unsupported, "the line `{text}` of {} names no member; correct it first", record.path);
        }
        if let Some(([path, ..], member)) = row.zip(path.and_then(|path| by_path.get(&path))) {
            new.extend([
                &old[copied..place.start],
                &record_row::line([&path, &member.digest, &member.size.to_string()]),
            ]);
            copied = place.end;
        }
    }
    new += &old[copied..];
    Ok((new != old).then_some(new))
}
