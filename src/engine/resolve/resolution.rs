//! How a needed library resolves.

use strum::{EnumDiscriminants, IntoStaticStr, VariantNames};

use crate::engine::loader::{NeedTag, Via};
use crate::read::model::{FileId, PerFile, Set};
use crate::support::Choice;

pub struct Need {
    pub tag: NeedTag,
    pub name: String,
    pub resolution: Resolution,
}

#[derive(EnumDiscriminants)]
#[strum_discriminants(name(ResolutionKind), derive(IntoStaticStr, VariantNames))]
#[strum_discriminants(strum(serialize_all = "kebab-case"))]
pub enum Resolution {
    Bundled(FileId, Via),
    System,
    Driver,
    Dependency(String),
    External,
    /// The input has the library at this path, and no search path leads there.
    Unreachable(String),
    NotALibrary {
        path: String,
        what: String,
    },
    /// The name resolves to a member that could not be read.
    Unreadable,
    Unexplained,
}

impl Choice for ResolutionKind {}

impl Resolution {
    pub fn kind(&self) -> ResolutionKind {
        self.into()
    }

    pub fn bundled(&self) -> Option<FileId> {
        if let Self::Bundled(file, _) = self { Some(*file) } else { None }
    }

    /// The path of the member that the name reaches, or fails to.
    pub fn target<'a>(&'a self, set: &'a Set) -> Option<&'a str> {
        match self {
            Self::Bundled(file, _) => Some(&set[*file].path),
            Self::Unreachable(path) | Self::NotALibrary { path, .. } => Some(path),
            _ => None,
        }
    }

    /// How the library was found, which package provides it, or what lies there instead.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Bundled(_, Via::Rpath) => Some("RPATH"),
            Self::Bundled(_, Via::Runpath) => Some("RUNPATH"),
            Self::Bundled(_, Via::Inherited) => Some("an inherited search path"),
            Self::Bundled(_, Via::EarlierLoad) => Some("an earlier load"),
            Self::Bundled(_, Via::Path) => Some("its own path"),
            Self::Bundled(_, Via::LibraryPath) => Some("LD_LIBRARY_PATH"),
            Self::Bundled(_, Via::ProgramPath) => Some("the interpreter's search path"),
            Self::Bundled(_, Via::System) => Some("the system's folders"),
            Self::Bundled(_, Via::Preload | Via::PreloadOverSearch) => Some("an earlier import"),
            Self::Dependency(text) | Self::NotALibrary { what: text, .. } => Some(text),
            _ => None,
        }
    }
}

/// For each file, the files that load it directly.
pub(super) fn loaders(needs: &PerFile<Vec<Need>>) -> PerFile<Vec<FileId>> {
    let mut loaders = needs.map(|_, _| Vec::new());
    for (file, needs) in needs.entries() {
        for library in needs.iter().filter_map(|need| need.resolution.bundled()) {
            loaders[library].push(file);
        }
    }
    loaders
}
