//! The table of what became of each `--require-symbol`.

use memchr::memmem;
use strum::{IntoStaticStr, VariantNames};

use super::define::{At, Defined, Definition};
use super::schema::Mark;
use crate::elf::Symbol;
use crate::model::expect::RequiredSymbol;
use crate::model::{File, FileId};
use crate::support::choice::Choice;
use crate::support::text::demangle;

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum State {
    Exported,
    Mangled,
    Hidden,
    Imported,
    Absent,
    NoFile,
}

impl Choice for State {}

struct Lookup<'a> {
    required: &'a RequiredSymbol,
    file: Option<FileId>,
    state: State,
    found_as: Option<String>,
}

pub fn required_symbol<'a>() -> Defined<'a> {
    let about = "The result of each `--require-symbol`; with a glob, one for each file that matches.";
    let mut table = Definition::per_input("required-symbol", about, |at| {
        at.known.expect.require_symbol.iter().flat_map(|required| look_up(at, required)).collect()
    });
    table.table.follows_expectations = true;
    table.mark(|row| {
        let name = row.found_as.as_ref().unwrap_or(&row.required.name);
        Mark { file: row.file, ..Mark::new("symbol", name) }
    });
    table.column("name", "The required name", |row| row.required.name.as_str());
    table.column("glob", "The files that must export it", |row| Some(row.required.files.as_ref()?.as_str()));
    table.column("state", "The nearest thing to an export that was found", |row| row.state);
    table.column("found-as", "The mangled name", |row| row.found_as.clone());
    table.done()
}

fn look_up<'a>(at: At<'a>, required: &'a RequiredSymbol) -> Vec<Lookup<'a>> {
    let mut results = Vec::new();
    for &id in at.known.files {
        let file = &at.links().set()[id];
        let is_meant = required.files.as_ref().is_none_or(|files| files.matches_path(&file.path));
        if is_meant && file.elf.kind.runs_on_host() {
            let (state, found_as) = state_in(file, &required.name);
            results.push(Lookup { required, file: Some(id), state, found_as });
        }
    }
    let in_no_file = |state| Lookup { required, file: None, state, found_as: None };
    match &required.files {
        Some(_) if results.is_empty() => vec![in_no_file(State::NoFile)],
        Some(_) => results,
        None => {
            let traces = results.into_iter().filter(|result| result.state != State::Absent);
            vec![traces.min_by_key(|result| result.state).unwrap_or(in_no_file(State::Absent))]
        }
    }
}

fn state_in(file: &File, name: &str) -> (State, Option<String>) {
    let symbols = &file.elf.symbols;
    let is_named = |symbol: Symbol| symbol.name == name.as_bytes();
    if symbols.exports().any(is_named) {
        return (State::Exported, None);
    }
    let encoded = format!("{}{name}", name.len());
    let encoded = memmem::Finder::new(&encoded);
    let is_mangled = |symbol: &Symbol| {
        let function = encoded.find(symbol.name).and_then(|_| demangle(symbol.name));
        function.is_some_and(|text| {
            text.split('(').next().and_then(|path| path.rsplit("::").next()) == Some(name)
        })
    };
    match symbols.exports().find(is_mangled) {
        Some(symbol) => (State::Mangled, Some(symbol.text())),
        None if symbols.definitions().any(is_named)
            || file.elf.private_symbols.iter().any(|found| found == name) =>
        {
            (State::Hidden, None)
        }
        None if symbols.imports().any(is_named) => (State::Imported, None),
        None => (State::Absent, None),
    }
}
