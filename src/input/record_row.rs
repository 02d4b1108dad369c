//! A line of a distribution's RECORD.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

pub struct Row<'a> {
    pub path: String,
    /// With its algorithm, as in `sha256=...`.
    pub digest: &'a str,
    pub size: &'a str,
}

impl<'a> Row<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        // Only the path can hold a comma or a quote.
        let mut fields = line.rsplitn(3, ',');
        let (size, digest, path) = (fields.next()?, fields.next()?, fields.next()?);
        let quoted = path.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Some(Self { path: quoted.map_or(path.into(), |inner| inner.replace("\"\"", "\"")), digest, size })
    }

    pub fn line(&self) -> String {
        let Self { path, digest, size } = self;
        match path.contains([',', '"']) {
            true => format!("\"{}\",{digest},{size}", path.replace('"', "\"\"")),
            false => format!("{path},{digest},{size}"),
        }
    }
}

/// Each line's text, between a byte-order mark before it and the line ending after it.
pub fn lines(record: &str) -> impl Iterator<Item = [&str; 3]> {
    record.split_inclusive(['\r', '\n']).map(|line| {
        let (mark, rest) = line.split_at(line.len() - line.trim_start_matches('\u{feff}').len());
        let (text, ending) = rest.split_at(rest.trim_end().len());
        [mark, text, ending]
    })
}

pub fn encode_digest(hasher: Sha256) -> String {
    URL_SAFE_NO_PAD.encode(hasher.finalize())
}
