//! Properties that a file has through the libraries that it loads, and their cache.

use std::cell::{OnceCell, RefCell};

use foldhash::{HashMap, HashSet};

use crate::read::model::{FileId, PerFile};

/// A file has the property if the file itself or any library that it loads does.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Transitive {
    /// A need of this stem, or of an outside library of NVIDIA's that links it.
    Stem(String),
    /// A need for a library of a framework, such as libtorch.
    Framework,
    /// An outside library whose own dependencies are unknown.
    Unknown,
    UnknownBesidesFrameworks,
    /// An export in NVIDIA's API, from one of its own files or from another.
    CudaExport {
        name: Vec<u8>,
        is_nvidias: bool,
    },
}

/// Each question is answered once for all files, backwards from those that have it. Asking forwards from
/// each file would take time in the square of a chain's length.
#[derive(Default)]
pub(super) struct Closures {
    pub loaders: OnceCell<PerFile<Vec<FileId>>>,
    pub cuda_exporters: OnceCell<HashMap<Vec<u8>, Vec<FileId>>>,
    pub answers: RefCell<HashMap<Transitive, HashSet<FileId>>>,
}
