//! The rows of a distribution's RECORD.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::Digest;

/// Where the row's text lies in the RECORD, without a byte-order mark or line ending; then the path, the
/// digest as in `sha256=...`, and the size. A row with fewer fields has only its place.
pub type RecordRow = (Range<usize>, Option<[String; 3]>);

pub fn rows(record: &str) -> impl Iterator<Item = RecordRow> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(record.as_bytes());
    let mut fields = csv::StringRecord::new();
    std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        reader.read_record(&mut fields).ok().filter(|has_row| *has_row)?;
        let end = reader.position().byte() as usize;
        let text = record.get(start..end)?.trim_start_matches(['\u{feff}', '\r', '\n']);
        let start = end - text.len();
        // Some tools leave a comma in a path unquoted.
        let row = match &Vec::from_iter(&fields)[..] {
            [path @ .., digest, size] if !path.is_empty() => {
                Some([path.join(","), (*digest).into(), size.trim().into()])
            }
            _ => None,
        };
        Some((start..start + text.trim_end().len(), row))
    })
}

/// Without a line ending.
pub fn line(fields: [&str; 3]) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(fields).expect("memory takes any write");
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).trim_end().into()
}

pub fn encode_digest(hasher: impl Digest) -> String {
    URL_SAFE_NO_PAD.encode(hasher.finalize())
}
