//! What a rule may know about a table, and how it reads one.

use std::ops::Range;
use std::rc::Rc;

use crate::read::model::{Cell, Effect, Expectations, FileId, Type, Value};
use crate::read::scan::cuda::GpuHost;

#[derive(Clone)]
pub struct Table {
    /// The index in `TABLES`.
    pub number: usize,
    pub name: &'static str,
    pub about: &'static str,
    pub scope: TableScope,
    /// Its rows come from the expectations in force.
    pub follows_expectations: bool,
    pub columns: Vec<Column>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TableScope {
    File,
    Input,
}

#[derive(Clone)]
pub struct Column {
    pub name: &'static str,
    pub kind: Type,
    /// Every value that it can hold, where there are few.
    pub choices: &'static [&'static str],
    pub about: &'static str,
    /// Its text is several words of a command, each quoted already.
    pub is_shell_words: bool,
}

impl Column {
    pub(super) fn of<C: Cell>(name: &'static str, about: &'static str) -> Self {
        Self { name, kind: C::TYPE, choices: C::CHOICES, about, is_shell_words: C::IS_SHELL_WORDS }
    }
}

/// The rows of one table, for one file or for the input.
pub trait Rows {
    fn row_count(&self) -> usize;
    fn value(&self, row: usize, column: usize) -> &Value;
    fn mark(&self, _row: usize) -> Option<Mark> {
        None
    }
}

/// Rows that are written out.
impl Rows for Vec<Vec<Value>> {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn value(&self, row: usize, column: usize) -> &Value {
        &self[row][column]
    }
}

/// Stands in where a table of the whole input is asked for.
pub const ANY_FILE: FileId = FileId::from_raw_unchecked(0);

/// Where a rule gets its rows: a real input, or one of its own test cases.
pub trait Tables {
    fn files(&self) -> &[FileId];
    /// Tables of the whole input ignore the file.
    fn rows_of(&self, table: &Table, file: FileId) -> &dyn Rows;
}

/// The line that a finding on a row underlines.
#[derive(Clone)]
pub struct Mark {
    /// Empty where there is no line to show.
    pub label: &'static str,
    /// Shared, since every entry of a search path marks the same line.
    pub text: Rc<str>,
    pub culprit: Range<usize>,
    /// For a row of the whole input that is about one file.
    pub file: Option<FileId>,
    /// For a row of the whole input that is about a member that is not ELF.
    pub member: Option<String>,
    pub effect: Effect,
}

impl Mark {
    pub(super) fn new(label: &'static str, text: impl AsRef<str>) -> Self {
        let text = Rc::<str>::from(text.as_ref());
        Self { label, culprit: 0..text.len(), text, file: None, member: None, effect: Effect::default() }
    }

    pub(super) fn on_hosts(mut self, expect: &Expectations, holds: impl Fn(&GpuHost) -> bool) -> Self {
        self.effect.hosts = Some(GpuHost::names(expect.all_hosts().iter().filter(|host| holds(host))));
        self
    }
}
