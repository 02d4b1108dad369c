//! Wording helpers. Names from an input are untrusted, and pass through here before they are printed.

use super::secrets::without_secrets;

/// A line that can neither drive a terminal nor command a GitHub runner, and that shows no URL's secrets.
pub fn printable(line: &str) -> String {
    let safe = escaped(line);
    // A runner trims a line before it looks for `::`.
    if safe.trim_start().starts_with("::") { safe.replacen("::", "\\::", 1) } else { safe }
}

/// As `printable`, for text that does not start its line.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in without_secrets(text).chars() {
        match is_invisible(character) {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe.replace("##[", "##\\[")
}

/// Control characters, line separators, and the marks that reorder text.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most this many bytes, in whole characters.
pub fn start_of(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

pub fn end_of(text: &str, bytes: usize) -> &str {
    (text.len().saturating_sub(bytes)..).find_map(|start| text.get(start..)).unwrap_or_default()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// With one full stop at its end.
pub fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}

pub fn demangle(name: &[u8]) -> Option<String> {
    // The demangler would take a C name such as `f` or `i` for a type.
    cpp_demangle::Symbol::new(Some(name).filter(|name| name.starts_with(b"_Z"))?).ok()?.demangle().ok()
}

/// The first few names, demangled, and a count of the rest.
pub fn sample<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let named = |(place, name): (usize, &str)| {
        (place < SHOWN).then(|| demangle(name.as_bytes())).flatten().unwrap_or_else(|| name.into())
    };
    first_few(&Vec::from_iter(names.enumerate().map(named)), SHOWN)
}

/// At most `shown` of the items, and a count of the rest.
pub fn first_few(items: &[impl AsRef<str>], shown: usize) -> String {
    let listed = Vec::from_iter(items.iter().take(shown).map(AsRef::as_ref)).join(", ");
    if items.len() <= shown { listed } else { format!("{listed} and {} more", items.len() - shown) }
}

/// The marked ones of some releases that are in order, such as `2.3, 2.6 to 2.8`.
pub fn runs<'a>(releases: impl Iterator<Item = (&'a str, bool)>) -> String {
    let releases = Vec::from_iter(releases);
    let words = releases.split(|(_, is_marked)| !is_marked).filter_map(|run| match run {
        [] => None,
        [(only, _)] => Some(only.to_string()),
        [(first, _), (second, _)] => Some(format!("{first} and {second}")),
        [(first, _), .., (last, _)] => Some(format!("{first} to {last}")),
    });
    Vec::from_iter(words).join(", ")
}

/// The shortest name in backticks, demangled and without its parameters, and a count of the rest.
pub fn brief<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let (more, first) =
        (names.len().saturating_sub(1), names.min_by_key(|name| name.len()).unwrap_or_default());
    let whole = demangle(first.as_bytes()).unwrap_or_else(|| first.into());
    // Parameters are the last brackets that close; a template's or an operator's come before.
    let mut depth = 0;
    let start = whole.rfind(')').and_then(|end| {
        whole[..=end].rfind(|c| {
            depth += i32::from(c == ')') - i32::from(c == '(');
            depth == 0
        })
    });
    let shown = match start {
        Some(start) if !whole[start..].starts_with("()") => format!("{}(…)", &whole[..start]),
        _ => whole,
    };
    match more {
        0 => format!("`{shown}`"),
        _ => format!("`{shown}` and {more} more"),
    }
}
