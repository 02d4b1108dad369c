//! Reads TOML as people type it, and points at mistakes in the source.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::support::limits;

pub struct Document {
    pub name: String,
    text: String,
}

/// A reason that a run cannot start.
#[derive(Debug)]
pub struct Mistake {
    pub message: String,
    pub help: Option<String>,
    pub place: Option<Box<Place>>,
}

#[derive(Debug)]
pub struct Place {
    pub file: String,
    pub text: String,
    pub span: Range<usize>,
}

impl From<String> for Mistake {
    fn from(message: String) -> Self {
        Self { message, help: None, place: None }
    }
}

impl Mistake {
    /// Adds the nearest right spelling of `wrong`.
    pub fn suggest<'a>(mut self, wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let wrong = wrong.to_lowercase();
        let likeness = |choice: &str| {
            let choice = choice.to_lowercase();
            strsim::jaro_winkler(&wrong, &choice) + strsim::normalized_damerau_levenshtein(&wrong, &choice)
        };
        let nearest = choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        self.help = nearest.map(|choice| format!("did you mean `{choice}`?"));
        self
    }
}

impl Document {
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }

    pub fn read(path: &Path) -> Result<Self, Mistake> {
        use std::io::Read;
        let name = path.to_string_lossy();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(limits::DOCUMENT_SIZE + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        if bytes.len() as u64 > limits::DOCUMENT_SIZE {
            return Err(format!("{name} is past the limit of {} bytes", limits::DOCUMENT_SIZE).into());
        }
        let text = decode(bytes).ok_or_else(|| format!("{name} is neither UTF-8 nor UTF-16 text"))?;
        Ok(Self::new(&name, &text))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        self.deserialize(self.root()?)
    }

    /// Parses the table `[tool.NAME]` of a `pyproject.toml`, if it is there.
    pub fn parse_tool<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Mistake> {
        let root = self.root()?;
        let tools = root.get_ref().get("tool").and_then(|tools| tools.get_ref().as_table());
        let Some(tool) = tools.and_then(|tools| tools.get(name)) else { return Ok(None) };
        let table = tool.get_ref().as_table().ok_or_else(|| self.mistake(tool.span(), "expected a table"))?;
        self.deserialize(Spanned::new(tool.span(), table.clone())).map(Some)
    }

    pub fn mistake(&self, span: Range<usize>, message: impl Into<String>) -> Mistake {
        let place = Place { file: self.name.clone(), text: self.text.clone(), span };
        Mistake { message: message.into(), help: None, place: Some(Box::new(place)) }
    }

    /// A mistake at the first use of `word` from `start` on, for values that keep no span of their own.
    pub fn mistake_at_word(&self, start: usize, word: &str, message: String) -> Mistake {
        let text = &self.text;
        let is_word_part = |c: char| c.is_alphanumeric() || c == '-';
        let stands_alone = |&at: &usize| {
            let line = text[..at].rsplit('\n').next().unwrap_or_default();
            let joined = line.ends_with(is_word_part) || text[at + word.len()..].starts_with(is_word_part);
            at >= start && !joined && !line.trim_start().starts_with('#')
        };
        let found = text.match_indices(word).map(|(at, _)| at).find(stands_alone);
        self.mistake(found.map_or(start..start, |at| at..at + word.len()), message)
    }

    fn root(&self) -> Result<Spanned<DeTable<'_>>, Mistake> {
        DeTable::parse(&self.text).map_err(|error| self.explain(&error))
    }

    fn deserialize<T: DeserializeOwned>(&self, mut table: Spanned<DeTable<'_>>) -> Result<T, Mistake> {
        self.hyphenate_keys(table.get_mut())?;
        T::deserialize(toml::de::Deserializer::from(table)).map_err(|error| self.explain(&error))
    }

    fn hyphenate_keys(&self, table: &mut DeTable<'_>) -> Result<(), Mistake> {
        for (key, mut value) in std::mem::take(table) {
            self.hyphenate_value(value.get_mut())?;
            let name = key.get_ref().replace('_', "-");
            if table.insert(Spanned::new(key.span(), Cow::Owned(name.clone())), value).is_some() {
                return Err(self.mistake(key.span(), format!("`{name}` is set twice")));
            }
        }
        Ok(())
    }

    fn hyphenate_value(&self, value: &mut DeValue<'_>) -> Result<(), Mistake> {
        match value {
            DeValue::Table(table) => self.hyphenate_keys(table),
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.hyphenate_value(item.get_mut()))
            }
            _ => Ok(()),
        }
    }

    /// serde words an unknown key as "unknown field `a`, expected one of `b`, `c`".
    fn explain(&self, error: &toml::de::Error) -> Mistake {
        let span = error.span().unwrap_or(0..0);
        let message = error.message().trim();
        let kind = [("unknown field", "key"), ("unknown variant", "value")]
            .into_iter()
            .find_map(|(prefix, kind)| message.starts_with(prefix).then_some(kind));
        let mut quoted = message.split('`').skip(1).step_by(2);
        match (kind, quoted.next()) {
            (Some(kind), Some(wrong)) => {
                self.mistake(span, format!("unknown {kind} `{wrong}`")).suggest(wrong, quoted)
            }
            _ => self.mistake(span, message),
        }
    }
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

/// Parses one of the tables in `data/`. Their tests load each, so a failure here cannot ship.
pub fn embedded<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("embedded data is valid")
}

/// Accepts a string or a number, as the text that a flag would have carried.
pub struct ScalarText;

impl Visitor<'_> for ScalarText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(format!("{number:?}"))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<String, E> {
        Ok(flag.to_string())
    }
}

/// Gives a `FromStr` type the same spellings in TOML as on the command line.
macro_rules! deserialize_from_text {
    ($type:ty, $json_type:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = deserializer.deserialize_any($crate::support::document::ScalarText)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": $json_type })
            }
        }
    };
}
pub(crate) use deserialize_from_text;

/// The `schema` key of a config or rule file.
#[derive(Clone, Copy)]
pub struct FormatVersion;

impl std::str::FromStr for FormatVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "1" => Ok(Self),
            _ => Err(format!("this elfcheck reads schema 1, not {text}; a newer elfcheck may read it")),
        }
    }
}
deserialize_from_text!(FormatVersion, "integer");

/// Reads a list, for which one item alone will do.
pub fn many<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(Many(PhantomData))
}

/// The visitor and the JSON Schema of `many`.
pub struct Many<T>(PhantomData<T>);

impl<T: schemars::JsonSchema> schemars::JsonSchema for Many<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Many_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let item = generator.subschema_for::<T>();
        schemars::json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}

fn one<'de, T: Deserialize<'de>, D: Deserializer<'de>>(item: D) -> Result<Vec<T>, D::Error> {
    T::deserialize(item).map(|item| vec![item])
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Many<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list, or one item")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
        one(MapAccessDeserializer::new(table))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        one(text.into_deserializer())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        one(number.into_deserializer())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Vec<T>, E> {
        one(number.into_deserializer())
    }
}
