//! The text of a config or rule file.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::usage_error::{Place, UsageError};
use crate::support::limits;

pub type Span = Range<usize>;

pub struct Document {
    pub name: String,
    text: String,
}

impl Document {
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }

    pub fn read(path: &Path) -> Result<Self, UsageError> {
        use std::io::Read;
        let name = path.to_string_lossy();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(limits::DOCUMENT_SIZE + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        if bytes.len() as u64 > limits::DOCUMENT_SIZE {
            bail!("{name} is past the limit of {} bytes", limits::DOCUMENT_SIZE);
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed || text.contains('\0') {
            bail!("{name} is not UTF-8, and has no byte order mark that fits it; save it as UTF-8");
        }
        Ok(Self::new(&name, &text))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, UsageError> {
        self.parse_keeping_names(&[])
    }

    /// The keys of the tables that `named` lists are names, whose underscores stay.
    pub fn parse_keeping_names<T: DeserializeOwned>(&self, named: &[&str]) -> Result<T, UsageError> {
        let mut root = self.root()?;
        self.hyphenate_keys(root.get_mut(), named)?;
        self.deserialize(root)
    }

    pub fn usage_error(&self, span: Span, message: impl Into<String>) -> UsageError {
        let place = Place { file: self.name.clone(), text: self.text.clone(), span };
        UsageError { message: message.into(), help: None, place: Some(Box::new(place)) }
    }

    /// A name that is none of the `known` ones of its kind, with the nearest.
    pub fn unknown<'k>(
        &self,
        span: Span,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) -> UsageError {
        self.usage_error(span, format!("unknown {kind} `{name}`")).suggest(name, known)
    }

    pub fn refuse<T>(&self, span: Span, message: impl Into<String>) -> Result<T, UsageError> {
        Err(self.usage_error(span, message))
    }

    /// A mistake at the first use of `word` from `start` on, for values that keep no span of their own.
    pub fn error_at_word(&self, start: usize, word: &str, message: String) -> UsageError {
        let text = &self.text;
        let is_word_part = |c: char| c.is_alphanumeric() || c == '-';
        let stands_alone = |&at: &usize| {
            let line = text[..at].rsplit('\n').next().unwrap_or_default();
            let joined = line.ends_with(is_word_part) || text[at + word.len()..].starts_with(is_word_part);
            at >= start && !joined && !line.trim_start().starts_with('#')
        };
        let found = text.match_indices(word).map(|(at, _)| at).find(stands_alone);
        self.usage_error(found.map_or(start..start, |at| at..at + word.len()), message)
    }

    pub(super) fn root(&self) -> Result<Spanned<DeTable<'_>>, UsageError> {
        DeTable::parse(&self.text).map_err(|error| {
            let before = error.span().and_then(|span| self.text.get(..span.start)).unwrap_or_default();
            let line = self.text.lines().nth(before.matches('\n').count()).unwrap_or_default();
            let help = line.chars().find(|&character| is_unicode_space(character)).map(|space| {
                format!("the line has U+{:04X}, which is not a space in TOML: retype it", u32::from(space))
            });
            UsageError { help, ..self.explain(&error) }
        })
    }

    pub(super) fn deserialize<T: DeserializeOwned>(
        &self,
        table: Spanned<DeTable<'_>>,
    ) -> Result<T, UsageError> {
        T::deserialize(toml::de::Deserializer::from(table)).map_err(|error| self.explain(&error))
    }

    pub(super) fn hyphenate_keys(&self, table: &mut DeTable<'_>, named: &[&str]) -> Result<(), UsageError> {
        for (key, mut value) in std::mem::take(table) {
            let name = key.get_ref().replace('_', "-");
            match value.get_mut() {
                DeValue::Table(by_name) if named.contains(&&*name) => by_name
                    .iter_mut()
                    .try_for_each(|(_, each)| self.hyphenate_value(each.get_mut(), named))?,
                other => self.hyphenate_value(other, named)?,
            }
            if table.insert(Spanned::new(key.span(), Cow::Owned(name.clone())), value).is_some() {
                return Err(self.usage_error(key.span(), format!("`{name}` is set twice")));
            }
        }
        Ok(())
    }

    fn hyphenate_value(&self, value: &mut DeValue<'_>, named: &[&str]) -> Result<(), UsageError> {
        match value {
            DeValue::Table(table) => self.hyphenate_keys(table, named),
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.hyphenate_value(item.get_mut(), named))
            }
            _ => Ok(()),
        }
    }

    fn explain(&self, error: &toml::de::Error) -> UsageError {
        self.usage_error(error.span().unwrap_or(0..0), error.message().trim())
    }
}

/// These come with text that is pasted from a web page, and cannot be seen in the marked line.
fn is_unicode_space(character: char) -> bool {
    !character.is_ascii()
        && (character.is_whitespace()
            || matches!(character, '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}'))
}

/// Parses one of the tables in `data/`. Their tests load each, so a failure here cannot ship.
pub fn embedded<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("embedded data is valid")
}
