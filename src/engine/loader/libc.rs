//! Whose loader is modelled, and which entries that loader follows.

use crate::read::elf::Elf;
use crate::read::model::{Distribution, Set};

#[apply(choice)]
pub enum Libc {
    Glibc,
    Musl,
}

#[apply(choice)]
pub enum NeedTag {
    #[strum(to_string = "NEEDED")]
    Needed,
    #[strum(to_string = "FILTER")]
    Filter,
}

impl Libc {
    /// The tags decide. Without any, the files' own names for their C library do.
    pub fn of(distribution: &Distribution) -> Self {
        let (metadata, files) = (&distribution.package.metadata, &distribution.files);
        let names = || files.iter().flat_map(|file| file.elf.needed.iter().chain(&file.elf.interpreter));
        let is_named = |libc| names().any(|name| Self::named(name) == Some(libc));
        let looks_musl = metadata.glibc().is_none() && is_named(Self::Musl) && !is_named(Self::Glibc);
        if metadata.is_musl() || looks_musl { Self::Musl } else { Self::Glibc }
    }

    /// musl only if it is that of every distribution with files.
    pub fn of_all(set: &Set) -> Self {
        let mut native = set.distributions().filter(|(_, each)| !each.files.is_empty()).peekable();
        let is_musl = native.peek().is_some() && native.all(|(_, each)| Self::of(each) == Self::Musl);
        if is_musl { Self::Musl } else { Self::Glibc }
    }

    /// The C library that a DT_NEEDED or an interpreter names.
    pub fn named(name: &str) -> Option<Self> {
        let is_musl = name == "libc.so" || name.contains("libc.musl-") || name.contains("ld-musl-");
        match name {
            "libc.so.6" => Some(Self::Glibc),
            _ => is_musl.then_some(Self::Musl),
        }
    }

    /// Whether search paths pass to and from this file.
    pub fn passes_paths_on(self, elf: &Elf) -> bool {
        self == Self::Musl || elf.runpath.is_none()
    }

    /// The libraries that a file cannot load without.
    pub fn needs(self, elf: &Elf) -> impl Iterator<Item = (NeedTag, &str)> {
        let filters = if self == Self::Glibc { &elf.filters[..] } else { &[] };
        let needed = elf.needed.iter().map(|name| (NeedTag::Needed, name.as_str()));
        needed.chain(filters.iter().map(|name| (NeedTag::Filter, name.as_str())))
    }
}
