//! The facts as flat, typed tables: all that a rule can see.

/// Declares a table: where its rows come from, what each underlines, and its columns.
macro_rules! table {
    (
        $constant:ident = $name:literal per $scope:ident, $about:literal;
        for $item:pat in |$view:ident, $file:pat_param| $items:expr;
        $(mark $mark:expr;)?
        { $($column:literal: $type:ident $([$($choice:literal),*])? = $value:expr, $doc:literal;)* }
    ) => {
        pub static $constant: $crate::table::Table = $crate::table::Table {
            name: $name,
            about: $about,
            scope: $crate::table::Scope::$scope,
            columns: &[$($crate::table::Column {
                name: $column,
                kind: $crate::table::Type::$type,
                choices: &[$($($choice),*)?],
                about: $doc,
            }),*],
            rows: |$view, $file| {
                Box::new($items.into_iter().map(move |$item| $crate::table::Row {
                    values: vec![$($value.into()),*],
                    mark: None$(.or(Some($mark)))?,
                }))
            },
        };
    };
}

mod cuda;
mod excerpt;
mod files;
mod linking;
mod probe;
mod symbols;
mod value;

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use crate::model::File;
use crate::model::FileId;
use crate::model::expect::Expectations;
use crate::probe::Probed;
use crate::supply::{Links, Subject};
pub use excerpt::excerpt;
pub use files::{EXPECT, FILE, INPUT};
pub use symbols::SYMBOL;
pub use value::{Type, Value, version_numbers};

pub static TABLES: &[&Table] = &[
    &INPUT,
    &EXPECT,
    &FILE,
    &linking::SEARCH_PATH,
    &linking::NEEDED,
    &linking::VERSION_NEED,
    &files::DEFECT,
    &cuda::RUNTIME,
    &cuda::NAME_STRING,
    &cuda::GPU_COVERAGE,
    &SYMBOL,
    &symbols::CUDA_SYMBOL,
    &symbols::TORCH_IMPORT,
    &symbols::REQUIRED_SYMBOL,
    &probe::RUN,
    &probe::FAILURE,
    &probe::MAPPED,
    &probe::BINDING,
    &probe::HOOK,
];

pub struct Table {
    pub name: &'static str,
    pub about: &'static str,
    pub scope: Scope,
    pub columns: &'static [Column],
    /// Tables of the whole input ignore the file index.
    rows: for<'a> fn(&'a View<'a>, FileId) -> Rows<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    File,
    Input,
}

pub struct Column {
    pub name: &'static str,
    pub kind: Type,
    /// Every value that it can hold, where there are few.
    pub choices: &'static [&'static str],
    pub about: &'static str,
}

#[derive(Clone)]
pub struct Row {
    pub values: Vec<Value>,
    pub mark: Option<Mark>,
}

pub type Rows<'a> = Box<dyn Iterator<Item = Row> + 'a>;

/// The line that a finding on this row underlines.
#[derive(Clone)]
pub struct Mark {
    pub label: &'static str,
    /// Shared, since every entry of a search path marks the same line.
    pub text: Rc<str>,
    pub culprit: Range<usize>,
    /// For a row of the whole input that is about one file.
    pub file: Option<FileId>,
}

impl Mark {
    fn new(label: &'static str, text: impl AsRef<str>) -> Self {
        let text = Rc::<str>::from(text.as_ref());
        Self { label, culprit: 0..text.len(), text, file: None }
    }
}

/// Where a rule gets its rows: a real input, or one of its own test cases.
pub trait Tables {
    fn files(&self) -> &[FileId];
    fn rows(&self, table: &'static Table, file: FileId) -> Rows<'_>;
    /// The row of `input`, `expect` or `file`.
    fn only_row(&self, table: &'static Table, file: FileId) -> &Row;
}

/// Everything known about one input.
pub struct Knowledge<'a> {
    pub subject: Subject<'a>,
    probes: &'a [Probed],
    file_rows: crate::model::PerFile<OnceCell<Row>>,
    input_row: OnceCell<Row>,
}

impl<'a> Knowledge<'a> {
    pub fn new(subject: Subject<'a>, probes: &'a [Probed]) -> Self {
        Self {
            subject,
            probes,
            file_rows: subject.links.set().per_file(|_, _| OnceCell::new()),
            input_row: OnceCell::new(),
        }
    }

    /// The tables of some `files`, under one set of expectations.
    pub fn view(&'a self, files: &'a [FileId], expect: &'a Expectations) -> View<'a> {
        View { known: self, links: self.subject.links, files, expect, expect_row: OnceCell::new() }
    }
}

pub struct View<'a> {
    known: &'a Knowledge<'a>,
    links: &'a Links,
    files: &'a [FileId],
    expect: &'a Expectations,
    expect_row: OnceCell<Row>,
}

impl<'a> View<'a> {
    fn file(&self, index: FileId) -> &'a File {
        &self.links.set()[index]
    }
}

impl Tables for View<'_> {
    fn files(&self) -> &[FileId] {
        self.files
    }

    fn rows(&self, table: &'static Table, file: FileId) -> Rows<'_> {
        if table.is(&FILE) {
            return Box::new(std::iter::once(self.only_row(table, file).clone()));
        }
        (table.rows)(self, file)
    }

    fn only_row(&self, table: &'static Table, file: FileId) -> &Row {
        let cell = match table.scope {
            Scope::File => &self.known.file_rows[file],
            Scope::Input if table.is(&EXPECT) => &self.expect_row,
            Scope::Input => &self.known.input_row,
        };
        cell.get_or_init(|| (table.rows)(self, file).next().unwrap_or_else(|| table.blank_row()))
    }
}

impl Table {
    pub fn named(name: &str) -> Option<&'static Self> {
        TABLES.iter().copied().find(|table| table.name == name)
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    pub fn blank_row(&self) -> Row {
        Row { values: vec![Value::Absent; self.columns.len()], mark: None }
    }
}
