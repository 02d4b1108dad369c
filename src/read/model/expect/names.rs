//! The expectations that name symbols and members.

use std::fmt;
use std::str::FromStr;

use crate::support::Pattern;
use crate::support::document::deserialize_from_text;

/// Separated by commas.
#[derive(Clone)]
pub struct NameList<T>(pub Vec<T>);
pub type MemberGlobs = NameList<Pattern>;
pub type SymbolGlobs = NameList<SymbolGlob>;
pub type RequiredSymbols = NameList<RequiredSymbol>;
deserialize_from_text!(MemberGlobs, "string");
deserialize_from_text!(SymbolGlobs, "string");
deserialize_from_text!(RequiredSymbols, "string");

/// A comma inside brackets belongs to a glob, or to a C++ name.
fn parts(text: &str) -> Result<Vec<&str>, String> {
    let mut depth = 0usize;
    let is_separator = |character: char| {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == '\n' || (character == ',' && depth == 0)
    };
    let parts = Vec::from_iter(text.split(is_separator).map(str::trim).filter(|part| !part.is_empty()));
    if parts.is_empty() { Err("the list is empty".into()) } else { Ok(parts) }
}

impl FromStr for MemberGlobs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parts(text)?
            .into_iter()
            .map(|part| part.trim_start_matches("./").parse())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[derive(Clone)]
pub struct SymbolGlob {
    pub glob: Pattern,
    /// It allows what another glob forbids.
    pub is_exception: bool,
}

impl FromStr for SymbolGlobs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |part: &str| {
            let glob = part.strip_prefix('!').unwrap_or(part);
            // No symbol ends so, and the check could never fail.
            if glob.ends_with("::") {
                return Err(format!("`{glob}` matches no symbol; write `{glob}*`"));
            }
            Ok(SymbolGlob { glob: glob.parse()?, is_exception: part.starts_with('!') })
        };
        parts(text)?.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Clone, PartialEq)]
pub struct RequiredSymbol {
    pub files: Option<Pattern>,
    pub name: String,
}

/// A glob holds for the names after it too, as in `libhooks.so:alloc_fn,free_fn`.
impl FromStr for RequiredSymbols {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut all, mut files) = (Vec::new(), None);
        for part in parts(text)? {
            if part.contains("::") {
                return Err(format!("`{part}` is a C++ name; give the mangled name, as `nm -D` prints it"));
            }
            let (glob, name) = part.rsplit_once(':').map_or((None, part), |(glob, name)| (Some(glob), name));
            if name.is_empty() || glob == Some("") {
                return Err(format!("`{part}` is not of the form [FILE_GLOB:]NAME"));
            }
            if let Some(glob) = glob {
                files = Some(glob.parse()?);
            }
            all.push(RequiredSymbol { files: files.clone(), name: name.into() });
        }
        Ok(Self(all))
    }
}

impl fmt::Display for SymbolGlob {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_exception { "!" } else { "" }, self.glob)
    }
}

impl fmt::Display for RequiredSymbol {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.files {
            Some(files) => write!(formatter, "{files}:{}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}
