//! The steps of a load plan. What the source decides is decided already. What depends on whether a file
//! loads is still open.

use std::rc::Rc;

use index_vec::define_index_type;

use crate::read::model::{DistributionId, FileId};

define_index_type! { pub struct ModuleId = u32; }

/// Names the end of a function call, of a loop, or of one round of a loop.
pub type ScopeLabel = u32;

/// Where plans nest deeper than this, in blocks, calls and imports together, the rest is uncertain.
pub const DEEPEST: usize = 500;

pub struct Module {
    pub name: Rc<str>,
    pub parent: Option<ModuleId>,
    /// `None` for a namespace package.
    pub owner: Option<DistributionId>,
    pub may_hook_imports: bool,
    /// The `__init__.py` that is gone from a folder, which Python then imports as an empty package.
    pub lost_init: Option<Broken>,
    pub steps: Vec<Step>,
}

pub enum Step {
    Import(ModuleId),
    /// An import of a module that no distribution of the set has.
    Missing {
        module: Rc<str>,
        importer: DistributionId,
    },
    /// An import from another distribution, of something that its source does not show.
    Unbound(Unbound),
    /// Runs a module that could not be read, for this reason.
    Unread {
        owner: DistributionId,
        path: Rc<str>,
        reason: Rc<str>,
    },
    /// Changes where modules come from.
    Hook(DistributionId, ImportHook),
    /// Asks for the installed version of a project, whose name the source may not show.
    ReadVersion {
        project: Option<Rc<str>>,
        by: DistributionId,
    },
    /// Loads an extension module, or a library by its path.
    Load {
        target: Loadable,
        raises: Exception,
        is_global: bool,
    },
    /// Loads a library that is not a file of the set, or whose name the source does not show.
    LoadUnknown {
        name: Option<Rc<str>>,
        is_global: bool,
        by: DistributionId,
    },
    /// Has the loader open a name, or a path outside the set. `LoadUnknown` follows.
    Open {
        name: Rc<str>,
        by: DistributionId,
    },
    /// `ctypes.util.find_library` gives `None`.
    NotFound {
        name: Rc<str>,
        by: DistributionId,
    },
    /// Says which library an unknown load is for: by its file name, or by its stem.
    LoadByName(Rc<str>),
    /// Loads, with RTLD_GLOBAL, a library whose path the source does not show.
    LoadUnknownGlobally(DistributionId),
    /// `sys.setdlopenflags`, which says whether extension modules are loaded with RTLD_GLOBAL.
    DlopenFlags {
        is_global: bool,
    },
    /// Imports a module whose name the source does not show.
    ImportUnknown(DistributionId),
    /// Loads these libraries by path, as far as they load.
    Preload(Vec<FileId>),
    /// `None` raises the current exception again.
    Raise(Option<Exception>),
    Try {
        body: Vec<Step>,
        handlers: Vec<(Catches, Vec<Step>)>,
        orelse: Vec<Step>,
    },
    /// The branches of a condition that cannot be decided.
    Either(Vec<Vec<Step>>),
    Scope(ScopeLabel, Vec<Step>),
    /// `return`, `break` or `continue`.
    Leave(ScopeLabel),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Unbound {
    pub importer: DistributionId,
    pub module: ModuleId,
    pub name: Rc<str>,
    /// Only a submodule will do, and no other name.
    pub is_submodule: bool,
}

pub enum ImportHook {
    /// Adds an installed path to `sys.path`.
    Folder(Rc<str>),
    /// Puts a module into `sys.modules`.
    Module(Rc<str>),
    Unknown,
}

#[derive(Clone)]
pub enum Loadable {
    File(FileId),
    Broken(Broken),
}

/// A module or library that a distribution should have, and that cannot be used.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Broken {
    pub owner: DistributionId,
    pub path: Rc<str>,
    pub damage: Damage,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Damage {
    Gone,
    CutShort,
    /// What the file is, as a phrase.
    NotElf(&'static str),
    /// The tag in the name of the only extension module that is there.
    OtherPython(Rc<str>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exception {
    ModuleNotFound,
    Import,
    Os,
    Runtime,
    /// Another of Python's own.
    Other,
    Unknown,
}

/// The exceptions that a handler names.
pub enum Catches {
    All,
    Only(Vec<Exception>),
}

impl Exception {
    pub(super) fn named(name: &str) -> Self {
        match name {
            "ModuleNotFoundError" => Self::ModuleNotFound,
            "ImportError" => Self::Import,
            "OSError" | "IOError" | "EnvironmentError" => Self::Os,
            "RuntimeError" => Self::Runtime,
            _ if name.ends_with("Error") && !name.contains('.') => Self::Other,
            _ => Self::Unknown,
        }
    }
}

impl Catches {
    /// `None` where that cannot be told.
    pub fn exception(&self, raised: Exception) -> Option<bool> {
        use Exception::{Import, ModuleNotFound, Other, Runtime, Unknown};
        let Self::Only(classes) = self else { return Some(true) };
        let catches = |class: &Exception| match (*class, raised) {
            (Unknown, _) | (_, Unknown) | (Other | Runtime, Other) => None,
            (class, raised) => Some(class == raised || (class, raised) == (Import, ModuleNotFound)),
        };
        let answers = Vec::from_iter(classes.iter().map(catches));
        if answers.contains(&Some(true)) { Some(true) } else { (!answers.contains(&None)).then_some(false) }
    }
}

pub fn always_raises(steps: &[Step]) -> bool {
    match steps.last() {
        Some(Step::Raise(_)) => true,
        Some(Step::Either(branches)) => branches.iter().all(|branch| always_raises(branch)),
        Some(Step::Scope(_, inner)) => always_raises(inner),
        _ => false,
    }
}

impl Step {
    /// Whether the step, or one inside it, imports or loads anything.
    pub(super) fn has_effect(&self) -> bool {
        self.holds(&|step| {
            !matches!(
                step,
                Self::Raise(_) | Self::Leave(_) | Self::Try { .. } | Self::Either(_) | Self::Scope(..)
            )
        })
    }

    /// Whether the step, or one inside it, passes a test.
    pub fn holds(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.blocks().into_iter().flatten().any(|step| step.holds(test))
    }

    pub fn blocks(&self) -> Vec<&[Step]> {
        match self {
            Self::Try { body, handlers, orelse } => [body, orelse]
                .into_iter()
                .chain(handlers.iter().map(|(_, steps)| steps))
                .map(Vec::as_slice)
                .collect(),
            Self::Either(branches) => branches.iter().map(Vec::as_slice).collect(),
            Self::Scope(_, steps) => vec![steps],
            _ => Vec::new(),
        }
    }
}
