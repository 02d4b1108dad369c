//! Parses one `Requires-Dist` line, and keeps from `pep508_rs` what it would panic on.
//!
//! `uv-pep508` panics on the same lines, and brings 114 crates where this one brings 38.

use std::convert::Infallible;
use std::path::Path;

use pep508_rs::Pep508Url;

use super::marker::Marker;
use crate::support::file_name;

/// A line up to its marker.
pub type Parsed = pep508_rs::Requirement<Link>;

/// A URL as written. The parser's own type would expand this machine's variables in it.
#[derive(Debug, derive_more::Display)]
pub struct Link(String);

impl Link {
    pub fn file_name(&self) -> &str {
        file_name(self.0.split(['?', '#']).next().unwrap_or_default())
    }
}

impl Pep508Url for Link {
    type Err = Infallible;

    fn parse_url(url: &str, _: Option<&Path>) -> Result<Self, Infallible> {
        Ok(Self(url.into()))
    }
}

pub fn parse(text: &str) -> Result<(Parsed, Marker), String> {
    const LONGEST: usize = 16 << 10;
    // Parsing joins versions pair by pair, recurses on brackets, and adds one to numbers.
    // No real line comes near these bounds.
    if text.len() > LONGEST || text.matches('(').count() >= 64 || text.contains(&u64::MAX.to_string()) {
        return Err("it is past a limit".into());
    }
    // The parser confuses characters and bytes. Non-ASCII characters are valid only in a URL or a marker's
    // string.
    let text = &text.replace(|c: char| !c.is_ascii(), "%");
    if let Some(name) = names(text).find(|name| name.ends_with(['-', '_', '.'])) {
        return Err(format!("the name `{name}` does not end in a letter or a digit"));
    }
    if text.match_indices("~=").any(|(at, _)| compares_text(&text[..at], &text[at + 2..])) {
        return Err("`~=` compares only versions".into());
    }
    let (rest, marker) = split_marker(text);
    let parsed = without_last_comma(rest).parse::<Parsed>().map_err(|error| error.message.to_string())?;
    Ok((parsed, marker.map_or(Ok(Marker::ALWAYS), Marker::parse)?))
}

/// pip takes `>=12.1,` and `(>=12.1,)`.
fn without_last_comma(text: &str) -> String {
    let (list, closing) = text.trim_end().strip_suffix(')').map_or((text, ""), |list| (list, ")"));
    let shorter = list.trim_end().strip_suffix(',').filter(|_| !text.contains('@'));
    shorter.map_or(text.into(), |list| format!("{list}{closing}"))
}

/// A link may hold `;`, so only one after a space ends it.
fn split_marker(text: &str) -> (&str, Option<&str>) {
    let is_link = text.split(';').next().is_some_and(|start| start.contains('@'));
    let ends = |at: &usize| !is_link || text[..*at].ends_with(char::is_whitespace);
    let end = text.match_indices(';').map(|(at, _)| at).find(ends);
    end.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

/// The package's name and the names of its extras.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
    let text = text.trim_start();
    let (package, rest) = text.split_at(text.find(ends_name).unwrap_or(text.len()));
    let extras = rest.trim_start().strip_prefix('[').and_then(|list| list.split(']').next());
    extras.unwrap_or_default().split(ends_name).chain([package])
}

/// Whether a marker has a string before the operator, and after it a key that is no version.
fn compares_text(before: &str, after: &str) -> bool {
    let versions = ["python_version", "python_full_version", "implementation_version"];
    before.trim_end().ends_with(['"', '\''])
        && !versions.iter().any(|key| after.trim_start().starts_with(key))
}

#[cfg(test)]
mod tests {
    use pep508_rs::VersionOrUrl;

    use super::*;

    #[test]
    fn what_the_parser_cannot_take_is_refused() {
        let numbers = [format!("a=={}.*", u64::MAX), format!("a~=1.{}.0", u64::MAX)];
        let others = ["a- >=1", "a.[b]", "a [b, c_]", "a; 'x' ~= os_name", "a; os_name == 'b' éé\u{20ac}"];
        for line in numbers.iter().map(String::as_str).chain(others) {
            assert!(parse(line).is_err(), "{line}");
        }
        assert!(parse("a-b [c.d, e] ~=1.0; '3.9' ~= python_version").is_ok());
    }

    #[test]
    fn a_line_past_the_longest_is_refused() {
        let line = |versions: usize| format!("a{}", ["!=1.0.0"].repeat(versions).join(","));
        assert!(parse(&line(2048)).is_ok() && parse(&line(2049)).is_err());
    }

    #[test]
    fn the_marker_of_a_link_follows_a_space() {
        let is_conditional = |line: &str| parse(line).map(|(_, marker)| !marker.always_holds()).ok();
        assert_eq!(is_conditional("a>1;extra=='@'"), Some(true));
        assert_eq!(is_conditional("a @ file:///a;b ; extra=='b'"), Some(true));
        assert_eq!(is_conditional("a @ file:///a;extra=='b'"), Some(false));
        assert_eq!(is_conditional("a @ file:///a; extra=='b'"), None);
    }

    #[test]
    fn a_link_keeps_its_variables() {
        let parsed = parse("a @ file:///wheels/a-${PATH}.whl?b=c/d#e").unwrap().0.version_or_url;
        assert!(matches!(parsed, Some(VersionOrUrl::Url(link)) if link.file_name() == "a-${PATH}.whl"));
    }
}
