//! The GPU vendors, each of which is described by a file in `data/`.

use super::content::File;
use super::platform::{Library, Platform};
use super::{cuda, hip};
use crate::support::{LibraryName, stem_of};

#[apply(choice)]
pub enum Vendor {
    Nvidia,
    Amd,
}

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Nvidia, Self::Amd];

    pub fn platform(self) -> &'static Platform {
        match self {
            Self::Nvidia => cuda::libraries::platform(),
            Self::Amd => &hip::TABLE.platform,
        }
    }

    pub fn library(self, stem: &str) -> Option<&'static Library> {
        match self {
            Self::Nvidia => cuda::libraries::by_stem(stem),
            Self::Amd => hip::TABLE.libraries.iter().find(|library| library.stem.matches(stem)),
        }
    }

    pub fn of_library(stem: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|vendor| vendor.library(stem).is_some())
    }

    /// The toolkit majors that ship a library of this name. Empty when the name says nothing.
    pub fn toolkits_of(self, name: &LibraryName) -> Vec<u32> {
        self.library(name.stem).map(|library| library.toolkits_of(name)).unwrap_or_default()
    }

    /// Whether a file has the vendor's device code or runtime, or needs one of its libraries.
    pub fn is_used_by(self, file: &File) -> bool {
        let has_code = match self {
            Self::Nvidia => file.cuda.device_code.is_some() || file.cuda.static_runtime,
            Self::Amd => file.hip.is_some(),
        };
        let is_own = |stem: &str| {
            self.library(stem).is_some() || self.platform().framework_libraries.iter().any(|own| own == stem)
        };
        has_code || file.elf.needed.iter().any(|name| is_own(stem_of(name)))
    }
}
