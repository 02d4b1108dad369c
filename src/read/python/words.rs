//! What a Python file's words show, where parsing every file would take too long.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use memchr::{memchr, memmem};

use super::outline::end_of_string;
use super::parse::read_text;
use super::syntax::Namespacing;
use crate::support::{ReadResult, Source};

pub fn word_hash(word: &[u8]) -> u64 {
    FixedState::default().hash_one(word)
}

/// Of the names, and the words of short strings. Comments and docstrings also speak of what is gone.
pub fn word_hashes(source: &dyn Source) -> ReadResult<HashSet<u64>> {
    let text = read_text(source)?;
    let (bytes, mut hashes, mut at) = (text.as_bytes(), HashSet::default(), 0);
    let mut add = |code: &[u8]| {
        let words = code.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_' && byte.is_ascii());
        hashes.extend(words.filter(|word| !word.is_empty()).map(word_hash));
    };
    while let Some(length) = memchr::memchr3(b'#', b'"', b'\'', &bytes[at..]) {
        let start = at + length;
        add(&bytes[at..start]);
        at = match bytes[start] {
            b'#' => memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length),
            quote => end_of_string(bytes, start, quote),
        };
        if bytes[start] != b'#' && !bytes[start..].starts_with(&[bytes[start]; 3]) {
            add(&bytes[start..at]);
        }
    }
    add(&bytes[at..]);
    Ok(hashes)
}

pub fn may_open_library(source: &dyn Source) -> ReadResult<bool> {
    let text = read_text(source)?;
    Ok(holds_any(&text, &["find_library(", "CDLL(", "cdll.LoadLibrary(", ".dlopen("]))
}

pub(super) fn holds_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| memmem::find(text.as_bytes(), word.as_bytes()).is_some())
}

/// `outline` is the text without the definitions that an import does not run.
pub(super) fn namespacing(text: &str, outline: &str) -> Namespacing {
    const GLOBALS: &str = "globals()";
    let is_one_name = |at: usize| {
        let key =
            text[at + GLOBALS.len()..].strip_prefix('[').and_then(|rest| rest.strip_prefix(['"', '\'']));
        let rest = key.map(|key| key.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'));
        rest.is_some_and(|rest| rest.starts_with("\"]") || rest.starts_with("']"))
    };
    let computed = ["locals()[", "locals().update", "vars()[", "vars().update", "exec(", "global_enum"];
    if !memmem::find_iter(text.as_bytes(), GLOBALS).all(is_one_name) || holds_any(outline, &computed) {
        Namespacing::Computed
    } else if holds_any(text, &["sys.modules", GLOBALS]) || holds_any(outline, &["setattr(", "__dict__"]) {
        Namespacing::Written
    } else {
        Namespacing::Plain
    }
}
