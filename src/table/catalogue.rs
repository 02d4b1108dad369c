//! Every table, and their rows for one input.

use std::cell::OnceCell;
use std::sync::LazyLock;

use super::define::{At, Defined, Knowledge};
use super::schema::{Scope, Sheet, Table, Tables};
use super::{
    change, cuda, declared, demands, device, files, imports, linking, neighbours, opening, probe, required,
    sizes, symbols, unresolved,
};
use crate::model::FileId;

fn definitions<'a>() -> Vec<Defined<'a>> {
    vec![
        files::input(),
        files::expect(),
        files::file(),
        declared::dependency(),
        linking::search_path(),
        linking::needed(),
        declared::supplied(),
        linking::scope(),
        linking::version_need(),
        files::defect(),
        demands::system_need(),
        demands::code(),
        demands::static_tls(),
        unresolved::unresolved(),
        imports::unlinked(),
        imports::beyond_abi3(),
        opening::module(),
        opening::opened_member(),
        opening::bare_name(),
        cuda::runtime(),
        cuda::name_string(),
        device::device_object(),
        device::gpu_coverage(),
        device::driver_need(),
        sizes::member(),
        sizes::part(),
        symbols::symbol(),
        symbols::cuda_symbol(),
        symbols::torch_import(),
        declared::torch_cxx(),
        declared::vendored_framework(),
        required::required_symbol(),
        neighbours::missing(),
        neighbours::overwrite(),
        neighbours::clash(),
        neighbours::shadowed(),
        neighbours::companion(),
        probe::run(),
        probe::failure(),
        probe::mapped(),
        probe::binding(),
        probe::hook(),
        probe::kernels(),
        change::change(),
    ]
}

pub static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let numbered = definitions().into_iter().enumerate();
    numbered.map(|(number, definition)| Table { number, ..definition.table().clone() }).collect()
});

impl Table {
    pub fn named(name: &str) -> Option<&'static Self> {
        TABLES.iter().find(|table| table.name == name)
    }

    pub fn has_rows_only_in_diff(&self) -> bool {
        self.name == change::NAME
    }

    pub fn input() -> &'static Self {
        &TABLES[0]
    }

    pub fn expect() -> &'static Self {
        &TABLES[1]
    }

    pub fn file() -> &'static Self {
        &TABLES[2]
    }
}

/// In pages, since a view may be asked about one file of thousands.
type Sheets<'a> = Vec<OnceCell<Box<[OnceCell<Box<dyn Sheet + 'a>>; PAGE]>>>;
const PAGE: usize = 64;

/// Each sheet is made when it is first asked for, and then kept.
pub struct View<'a> {
    known: &'a Knowledge<'a>,
    tables: Vec<(Defined<'a>, OnceCell<Sheets<'a>>)>,
}

impl<'a> View<'a> {
    pub fn new(known: &'a Knowledge<'a>) -> Self {
        Self { known, tables: definitions().into_iter().map(|table| (table, OnceCell::new())).collect() }
    }
}

impl Tables for View<'_> {
    fn files(&self) -> &[FileId] {
        self.known.files
    }

    fn sheet(&self, table: &Table, id: FileId) -> &dyn Sheet {
        let (definition, sheets) = &self.tables[table.number];
        let (count, place) = match table.scope {
            Scope::File => (self.known.subject.links.needs.len(), id.index()),
            Scope::Input => (1, 0),
        };
        let sheets = sheets.get_or_init(|| (0..count.div_ceil(PAGE)).map(|_| OnceCell::new()).collect());
        let page = sheets[place / PAGE].get_or_init(|| Box::new(std::array::from_fn(|_| OnceCell::new())));
        &**page[place % PAGE].get_or_init(|| definition.clone().sheet(At { known: self.known, id }))
    }
}
