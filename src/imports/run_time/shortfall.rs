//! What a package goes without after its import, and why.

use crate::imports::remedies::{Remedy, extend};
use crate::model::{DistributionId, FileId};

#[apply(choice)]
#[derive(Default)]
pub enum ShortfallKind {
    /// A distribution records the library, and the file is gone or cut short.
    Gone,
    /// A declared dependency would supply the library, and is not installed.
    Dependency,
    OtherVersion,
    /// The package's requirement, or one of its extras, asks for a newer release of the library's package.
    TooOld,
    /// The same, where it asks for an older release.
    TooNew,
    /// The library is installed where the package's search does not lead.
    Unreachable,
    #[default]
    Missing,
}

/// How much the package needs a library.
#[apply(choice)]
#[derive(Default)]
pub enum Importance {
    /// The file's note says that it does not work without the library.
    Required,
    /// The package's use of the GPU needs it.
    Gpu,
    /// A file holds the name as a string, which does not tell what for.
    #[default]
    Unknown,
    Optional,
}

#[derive(Clone, Default)]
pub struct Shortfall {
    pub kind: ShortfallKind,
    pub importance: Importance,
    pub features: Vec<String>,
    pub falls_back_to_cpu: bool,
    /// The libraries.
    pub names: Vec<String>,
    /// The package's own files that cannot load for this reason.
    pub files: Vec<FileId>,
    /// The distribution that has, or had, the library or another version of it.
    pub holder: Option<DistributionId>,
    /// The other version's name.
    pub found: Option<String>,
    /// The folders that have the libraries, and that the search does not lead to.
    pub folders: Vec<String>,
    /// The requirements that would install the libraries, or the one that rules the holder out.
    pub requirements: Vec<String>,
    /// A call by which the user can have the package load the libraries.
    pub preloader: Option<String>,
    /// The package is newer than its data.
    pub is_newer: bool,
    pub remedies: Vec<Remedy>,
    /// Why no command repairs it safely, and the choices.
    pub conflict: Option<String>,
}

impl Shortfall {
    /// Adds this one to the first that has the same cause, or else as one of its own.
    pub(super) fn join(self, all: &mut Vec<Self>) {
        let key = |each: &Self| {
            (each.kind, each.importance, each.holder.filter(|_| each.kind != ShortfallKind::Unreachable))
        };
        let Some(old) = all.iter_mut().find(|old| key(old) == key(&self)) else { return all.push(self) };
        let is_repairable = !old.remedies.is_empty() && !self.remedies.is_empty();
        old.falls_back_to_cpu |= self.falls_back_to_cpu;
        extend(&mut old.features, self.features);
        extend(&mut old.names, self.names);
        extend(&mut old.files, self.files);
        extend(&mut old.folders, self.folders);
        extend(&mut old.requirements, self.requirements);
        extend(&mut old.remedies, self.remedies);
        old.remedies.retain(|_| is_repairable);
    }
}
