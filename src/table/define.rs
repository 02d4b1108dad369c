//! Declares a table. A column's type and choices follow from what its function returns, and a cell is
//! computed when a rule first reads it.

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

use super::schema::{Column, Mark, Rows, Table, TableScope};
use crate::image::{DriverCopy, DriverRequirement};
use crate::imports::Imports;
use crate::model::{Cell, Expectations, File, FileId, Value};
use crate::neighbours::InstalledDist;
use crate::probe::Probed;
use crate::release::{Difference, Oddity};
use crate::resolve::{DependencyGraph, DistView};

/// Everything that tables are made from: some files of one input, under one set of expectations.
#[derive(Clone, Copy)]
pub struct FactContext<'a> {
    pub subject: DistView<'a>,
    /// The same distribution beside its neighbours, under `--with` or `doctor`.
    pub installed: Option<InstalledDist<'a>>,
    /// Under `doctor`.
    pub imports: Option<&'a Imports>,
    pub files: &'a [FileId],
    pub probes: &'a [Probed],
    pub differences: &'a [Difference],
    pub oddities: &'a [Oddity],
    pub driver_copies: &'a [DriverCopy],
    pub driver_requirements: &'a [DriverRequirement],
    pub expect: &'a Expectations,
}

impl<'a> FactContext<'a> {
    /// With nothing beyond the input's own files.
    pub fn of(subject: DistView<'a>, files: &'a [FileId], expect: &'a Expectations) -> Self {
        Self {
            subject,
            installed: None,
            imports: None,
            files,
            probes: &[],
            differences: &[],
            oddities: &[],
            driver_copies: &[],
            driver_requirements: &[],
            expect,
        }
    }
}

/// The file whose rows are asked for.
#[derive(Clone, Copy)]
pub struct FileContext<'a> {
    pub facts: &'a FactContext<'a>,
    pub id: FileId,
}

impl<'a> FileContext<'a> {
    pub fn alone(self) -> &'a DependencyGraph {
        self.facts.subject.alone()
    }

    /// With the neighbours, where there are some.
    pub fn graph(self) -> &'a DependencyGraph {
        self.facts.subject.graph()
    }

    pub fn file(self) -> &'a File {
        &self.graph().set()[self.id]
    }
}

pub struct Row<'a, Item> {
    pub at: FileContext<'a>,
    item: Item,
}

impl<Item> Deref for Row<'_, Item> {
    type Target = Item;

    fn deref(&self) -> &Item {
        &self.item
    }
}

type Compute<'a, Item> = Box<dyn Fn(&Row<'a, Item>) -> Value + 'a>;

pub struct Definition<'a, Item> {
    pub table: Table,
    items: fn(FileContext<'a>) -> Vec<Item>,
    cells: Vec<Compute<'a, Item>>,
    mark: Option<fn(&Row<'a, Item>) -> Mark>,
}

impl<'a, Item: 'a> Definition<'a, Item> {
    pub fn per_file(
        name: &'static str,
        about: &'static str,
        items: fn(FileContext<'a>) -> Vec<Item>,
    ) -> Self {
        let columns = Vec::new();
        let table =
            Table { number: 0, name, about, scope: TableScope::File, follows_expectations: false, columns };
        Self { table, items, cells: Vec::new(), mark: None }
    }

    pub fn per_input(
        name: &'static str,
        about: &'static str,
        items: fn(FileContext<'a>) -> Vec<Item>,
    ) -> Self {
        let mut definition = Self::per_file(name, about, items);
        definition.table.scope = TableScope::Input;
        definition
    }

    pub fn column<C: Cell>(
        &mut self,
        name: &'static str,
        about: &'static str,
        cell: impl Fn(&Row<'a, Item>) -> C + 'a,
    ) {
        self.described_column(Column::of::<C>(name, about), move |row| cell(row).into_value());
    }

    pub fn described_column(&mut self, column: Column, cell: impl Fn(&Row<'a, Item>) -> Value + 'a) {
        self.table.columns.push(column);
        self.cells.push(Box::new(cell));
    }

    pub fn mark(&mut self, mark: fn(&Row<'a, Item>) -> Mark) {
        self.mark = Some(mark);
    }

    pub fn done(self) -> Defined<'a> {
        Rc::new(self)
    }
}

/// A definition, whatever its rows are made of.
pub type Defined<'a> = Rc<dyn AnyDefinition<'a> + 'a>;

pub trait AnyDefinition<'a> {
    fn table(&self) -> &Table;
    fn rows_of(self: Rc<Self>, at: FileContext<'a>) -> Box<dyn Rows + 'a>;
}

impl<'a, Item: 'a> AnyDefinition<'a> for Definition<'a, Item> {
    fn table(&self) -> &Table {
        &self.table
    }

    fn rows_of(self: Rc<Self>, at: FileContext<'a>) -> Box<dyn Rows + 'a> {
        let rows: Vec<_> = (self.items)(at).into_iter().map(|item| Row { at, item }).collect();
        let columns = vec![OnceCell::new(); if rows.is_empty() { 0 } else { self.cells.len() }];
        Box::new(LazyRows { definition: self, rows, columns })
    }
}

struct LazyRows<'a, Item> {
    definition: Rc<Definition<'a, Item>>,
    rows: Vec<Row<'a, Item>>,
    columns: Vec<OnceCell<Vec<OnceCell<Value>>>>,
}

impl<Item> Rows for LazyRows<'_, Item> {
    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn value(&self, row: usize, column: usize) -> &Value {
        let cells = self.columns[column].get_or_init(|| vec![OnceCell::new(); self.rows.len()]);
        cells[row].get_or_init(|| self.definition.cells[column](&self.rows[row]))
    }

    fn mark(&self, row: usize) -> Option<Mark> {
        self.definition.mark.map(|mark| mark(&self.rows[row]))
    }
}
