//! The text of a symptom, and where a log has it.

use std::ops::Range;

use regex::Regex;

use crate::lint::table::{Captured, torch_releases_with};
use crate::support::{demangle, file_name};

/// Each placeholder, with what it matches.
const PLACEHOLDERS: [(&str, &str); 4] = [
    ("symbol", r"(?<symbol>[A-Za-z_](?:[A-Za-z0-9_$.]*[A-Za-z0-9_])?)"),
    ("library", r"(?<library>(?:[A-Za-z0-9_+./-]*/)?[A-Za-z0-9_+.-]+\.so(?:\.[0-9]+)*)"),
    ("version", r"(?<version>[A-Za-z0-9_.]*[A-Za-z0-9_])"),
    ("...", r"[^\n]*?"),
];
const QUOTES: &str = "`'\"‘’“”";

pub struct MessagePattern {
    pub text: String,
    /// Compiled only under `why`, so that a check does not pay for it.
    expression: String,
}

impl MessagePattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        const LONGEST: usize = 1000;
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let (mut expression, mut rest, mut used) = (String::new(), text.as_str(), Vec::new());
        let mut has_word = false;
        while let Some(character) = rest.chars().next() {
            let length =
                if rest.starts_with("{{") || rest.starts_with("}}") { 2 } else { character.len_utf8() };
            if character == '{' && length == 1 {
                let (name, after) = rest[1..].split_once('}').unwrap_or(("", ""));
                let known = PLACEHOLDERS.iter().find(|(own, _)| *own == name && !used.contains(own));
                let complaint = "a symptom can have {symbol}, {library} and {version} once each, and {...}; \
                                 write {{ for a brace";
                expression += known.ok_or(complaint)?.1;
                used.extend((name != "...").then_some(name));
                rest = after;
                continue;
            }
            // Terminals wrap lines anywhere, and shells and chat programs drop or change quotes.
            expression += &match character {
                ' ' => r"\s+".into(),
                _ if QUOTES.contains(character) => format!(r"[{QUOTES}\\]*"),
                _ => regex::escape(character.encode_utf8(&mut [0; 4])) + r"\n?",
            };
            has_word |= character.is_alphanumeric();
            rest = &rest[length..];
        }
        match has_word && text.len() <= LONGEST {
            true => Ok(Self { text, expression }),
            false => Err(format!("a symptom needs words of its own, and has at most {LONGEST} bytes")),
        }
    }

    /// Each match, with its place.
    pub fn find(&self, log: &str) -> Vec<(Range<usize>, Captured)> {
        let expression = Regex::new(&self.expression).expect("all text is escaped, and short");
        let found = expression.captures_iter(log).filter_map(|groups| {
            let library = groups.name("library");
            // The start of such a name may be on the line before.
            let is_cut = |name: regex::Match| {
                log[..name.start()].ends_with('\n')
                    && !name.as_str().starts_with("lib")
                    && !name.as_str().contains('/')
            };
            let captured = Captured {
                symbol: groups
                    .name("symbol")
                    .map(|symbol| whole_symbol(symbol.as_str(), &log[symbol.end()..])),
                library: library.map(|name| file_name(name.as_str()).into()),
                version: groups.name("version").map(|version| version.as_str().into()),
            };
            (!library.is_some_and(is_cut)).then(|| (groups.get_match().range(), captured))
        });
        found.collect()
    }
}

/// Joins the lines that a long symbol was wrapped over, where that gives a name which is known or valid.
fn whole_symbol(start: &str, rest: &str) -> String {
    const MOST_LINES: usize = 16;
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let (mut names, mut rest) = (vec![start.to_string()], rest);
    while let Some(line) = rest.strip_prefix('\n').filter(|_| names.len() < MOST_LINES) {
        rest = line.trim_start_matches(is_part);
        names.push(format!("{}{}", names[names.len() - 1], &line[..line.len() - rest.len()]));
    }
    let known = names.iter().rposition(|name| !torch_releases_with(name).is_empty());
    let valid = || names.iter().position(|name| demangle(name.as_bytes()).is_some());
    let chosen = known.or_else(valid).unwrap_or(0);
    names.swap_remove(chosen)
}
