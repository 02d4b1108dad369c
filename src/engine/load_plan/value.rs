//! The values that conditions and library paths are made of.

use std::cmp::Ordering;
use std::rc::Rc;
use std::sync::Arc;

use super::steps::ModuleId;
use crate::read::model::DistributionId;
use crate::read::python::syntax::{CmpOp, Function, Name};
use crate::support::file_name;

#[derive(Clone)]
pub enum PyValue {
    Unknown,
    None,
    Bool(bool),
    Integer(i64),
    /// A string, or a `pathlib.Path`.
    Text(Rc<str>),
    /// The last part of a library's path, whose folder is unknown.
    FileName(Rc<str>),
    Sequence(Rc<[PyValue]>),
    Module(ModuleId),
    /// The dotted name of a builtin, or of something in a module outside the set.
    Outside(Rc<str>),
    Function(ModuleId, Name, Arc<Function>),
    /// A class or an object of this distribution that may load any library when it is called.
    UnknownLoader(DistributionId),
    /// `importlib.machinery.FileFinder` for a folder.
    FileFinder(Rc<str>),
    /// What a finder gives for the module at a path.
    Spec(Rc<str>),
}

impl PyValue {
    /// The bounds keep `a = a + a` from taking all memory.
    pub fn text(text: impl AsRef<str>) -> Self {
        const LONGEST: usize = 4096;
        if text.as_ref().len() <= LONGEST { Self::Text(text.as_ref().into()) } else { Self::Unknown }
    }

    pub fn sequence(items: impl IntoIterator<Item = Self>) -> Self {
        const MOST: usize = 64;
        let is_sequence = |item: &Self| matches!(item, Self::Sequence(_));
        let shallow = |item: Self| if item.items().iter().any(is_sequence) { Self::Unknown } else { item };
        let items: Rc<[_]> = items.into_iter().map(shallow).collect();
        if items.len() <= MOST { Self::Sequence(items) } else { Self::Unknown }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The items of a sequence, or else the value itself.
    pub fn items(&self) -> &[Self] {
        if let Self::Sequence(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub fn is_rtld_global(&self) -> bool {
        matches!(self, Self::Outside(name) if name.ends_with("RTLD_GLOBAL"))
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::None => Some(false),
            Self::Bool(flag) => Some(*flag),
            Self::Integer(number) => Some(*number != 0),
            Self::Text(text) => Some(!text.is_empty()),
            Self::Sequence(items) => Some(!items.is_empty()),
            Self::Spec(_) => Some(true),
            _ => None,
        }
    }

    /// The value that a name has whichever of two branches ran.
    pub fn either(self, other: &Self) -> Self {
        let is_same = match (&self, other) {
            (Self::Module(a), Self::Module(b)) => a == b,
            (Self::Outside(a), Self::Outside(b)) => a == b,
            (Self::Function(.., a), Self::Function(.., b)) => Arc::ptr_eq(a, b),
            (Self::UnknownLoader(_), _) => true,
            (_, Self::UnknownLoader(_)) => return other.clone(),
            _ => self.equals(other) == Some(true),
        };
        if is_same { self } else { Self::Unknown }
    }

    fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::None, Self::None) => Some(true),
            (Self::Bool(a), Self::Bool(b)) => Some(a == b),
            (Self::None, known) | (known, Self::None) => known.truth().map(|_| false),
            _ => self.order(other).map(Ordering::is_eq),
        }
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Sequence(a), Self::Sequence(b)) => {
                let mut pairs = a.iter().zip(b.iter()).map(|(a, b)| a.order(b));
                pairs.find(|order| *order != Some(Ordering::Equal)).unwrap_or(Some(a.len().cmp(&b.len())))
            }
            _ => None,
        }
    }

    fn contains(&self, item: &Self) -> Option<bool> {
        match (self, item) {
            (Self::Text(whole), Self::Text(part)) => Some(whole.contains(&**part)),
            (Self::Sequence(items), _) => items
                .iter()
                .map(|each| each.equals(item))
                .find(|answer| *answer != Some(false))
                .unwrap_or(Some(false)),
            _ => None,
        }
    }

    pub fn compare(&self, operator: CmpOp, other: &Self) -> Option<bool> {
        match operator {
            CmpOp::Eq | CmpOp::Is => self.equals(other),
            CmpOp::NotEq | CmpOp::IsNot => self.equals(other).map(|holds| !holds),
            CmpOp::Lt => self.order(other).map(Ordering::is_lt),
            CmpOp::LtE => self.order(other).map(Ordering::is_le),
            CmpOp::Gt => self.order(other).map(Ordering::is_gt),
            CmpOp::GtE => self.order(other).map(Ordering::is_ge),
            CmpOp::In => other.contains(self),
            CmpOp::NotIn => other.contains(self).map(|holds| !holds),
        }
    }

    /// `+`, where a number after a string is a field of an f-string.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => Self::text(format!("{a}{b}")),
            (Self::Text(a), Self::Integer(b)) => Self::text(format!("{a}{b}")),
            (Self::Sequence(a), Self::Sequence(b)) => Self::sequence(a.iter().chain(b.iter()).cloned()),
            (_, Self::Text(end)) if end.contains('/') => Self::in_unknown_folder(&end),
            _ => Self::Unknown,
        }
    }

    /// `os.path.join`, and `/` on a path.
    pub fn join_path(self, other: &Self) -> Self {
        match (self, other) {
            (_, Self::Text(absolute)) if absolute.starts_with('/') => other.clone(),
            (_, Self::FileName(_)) => other.clone(),
            (Self::Text(folder), Self::Text(name)) if !folder.is_empty() => {
                Self::text(format!("{}/{name}", folder.trim_end_matches('/')))
            }
            (_, Self::Text(end)) => Self::in_unknown_folder(end),
            _ => Self::Unknown,
        }
    }

    fn in_unknown_folder(end: &str) -> Self {
        let name = file_name(end);
        if name.contains(".so") { Self::FileName(name.into()) } else { Self::Unknown }
    }

    /// `self[index]`, or with `is_prefix`, `self[:index]`.
    pub fn index(&self, index: &Self, is_prefix: bool) -> Option<Self> {
        let Self::Integer(index) = index else { return None };
        let index = usize::try_from(*index).ok()?;
        match (self, is_prefix) {
            (Self::Sequence(items), false) => items.get(index).cloned(),
            (Self::Sequence(items), true) => Some(Self::sequence(items.iter().take(index).cloned())),
            (Self::Text(text), true) => Some(Self::text(String::from_iter(text.chars().take(index)))),
            _ => None,
        }
    }
}

impl From<Option<bool>> for PyValue {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, Self::Bool)
    }
}
