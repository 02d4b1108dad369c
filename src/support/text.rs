//! Wording helpers. Names from an input are untrusted, and pass through here before they are printed.

/// A line that can neither drive a terminal nor command a GitHub runner.
pub fn printable(line: &str) -> String {
    let safe = escaped(line);
    // A runner trims a line before it looks for `::`.
    if safe.trim_start().starts_with("::") { safe.replacen("::", "\\::", 1) } else { safe }
}

/// As `printable`, for text that does not start its line.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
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

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn demangle(name: &[u8]) -> Option<String> {
    cpp_demangle::Symbol::new(name).ok()?.demangle().ok()
}
