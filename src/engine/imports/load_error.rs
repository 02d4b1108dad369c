//! Why a step of a load plan fails.

use std::rc::Rc;

use crate::engine::load_plan::Broken;
use crate::engine::provider::{Answer, Nvidia, Provider};
use crate::read::model::{DistributionId, FileId, Set};
use crate::support::file_name;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum LoadError {
    Module {
        importer: DistributionId,
        module: Rc<str>,
    },
    /// Another distribution's module lacks a name or a submodule, whose whole name this is.
    Unbound {
        importer: DistributionId,
        provider: DistributionId,
        name: Rc<str>,
    },
    /// What a module does is not known.
    Unread {
        owner: DistributionId,
        path: Rc<str>,
        reason: Rc<str>,
    },
    /// Python code asks for a library that is nowhere.
    Opened {
        by: DistributionId,
        name: Rc<str>,
    },
    Broken(Broken),
    /// The loader refuses the file, or what one of its needs leads to.
    Refused {
        file: FileId,
        refusal: Refusal,
        detail: String,
    },
    /// Nothing provides the library.
    Library {
        file: FileId,
        name: String,
    },
    /// No search finds the library, and nothing has loaded it yet. Without a copy, a dependency has it.
    Order {
        file: FileId,
        name: String,
        copy: Option<FileId>,
    },
    Symbols {
        file: FileId,
        names: Vec<String>,
        lacking: Option<FileId>,
        version: Option<String>,
        /// A load that the plan cannot name may have defined them.
        may_be_defined: bool,
    },
    /// The file's package refuses the CUDA of the installed framework.
    OtherCuda {
        file: FileId,
    },
    /// The file refuses the installed release of a package whose C interface it uses.
    OldAbi {
        file: FileId,
    },
    ExecutableStack {
        file: FileId,
    },
    StaticTls {
        file: FileId,
        bytes: u64,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Refusal {
    NoLibrary,
    OtherMachine,
    Defect,
    /// What this needed name leads to is no library.
    Need(String),
}

/// A step that failed.
#[derive(Clone)]
pub struct Failure {
    /// The file that the step loads, where that is an ELF file.
    pub file: Option<FileId>,
    pub errors: Vec<LoadError>,
}

impl LoadError {
    pub fn is_about_driver(&self) -> bool {
        match self {
            Self::Library { name, .. } => is_drivers(name),
            Self::Opened { name, .. } => is_drivers(file_name(name)),
            _ => false,
        }
    }

    pub fn file(&self) -> Option<FileId> {
        match self {
            Self::Module { .. }
            | Self::Unbound { .. }
            | Self::Unread { .. }
            | Self::Opened { .. }
            | Self::Broken(_) => None,
            Self::Refused { file, .. }
            | Self::Library { file, .. }
            | Self::Order { file, .. }
            | Self::Symbols { file, .. }
            | Self::OtherCuda { file }
            | Self::OldAbi { file }
            | Self::ExecutableStack { file }
            | Self::StaticTls { file, .. } => Some(*file),
        }
    }
}

impl Failure {
    pub fn of(error: LoadError) -> Self {
        Self { file: None, errors: vec![error] }
    }

    /// The distribution and the path of what the step loads. `None` for a module that is missing.
    pub fn part<'a>(&'a self, set: &'a Set) -> Option<(DistributionId, &'a str)> {
        match (self.file, &self.errors[..]) {
            (Some(file), _) => Some((set.owner(file), &set[file].path)),
            (None, [LoadError::Broken(broken)]) => Some((broken.owner, &broken.path)),
            _ => None,
        }
    }
}

/// Whether a library comes with NVIDIA's driver.
pub fn is_drivers(name: &str) -> bool {
    Nvidia.has_library(name) == Answer::Yes
}
