//! Tables about libraries that all load, and then get in each other's way.

use super::run_time::{environment, set};
use std::collections::BTreeSet;

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::imports::interposition::{self, Capture, Loaded};
use crate::model::FileId;
use crate::support::{brief, file_name};

fn label_of_owner(at: FileContext, file: FileId) -> String {
    set(at)[set(at).owner(file)].package.label()
}

fn captures(at: FileContext) -> Vec<Capture> {
    let (id, set) = (at.facts.subject.id, set(at));
    if let Some(imports) = at.facts.imports {
        return Vec::from_iter(
            imports
                .captures
                .iter()
                .filter(|each| set.owner(each.victim.unwrap_or(each.library)) == id)
                .cloned(),
        );
    }
    let loaded =
        Loaded::by_imports_of(at.graph(), environment(at), interposition::possible_capturers(set, id), &[]);
    let mut all = interposition::captures(set, environment(at), &loaded);
    all.retain(|each| each.victim.into_iter().chain([each.library]).any(|file| set.owner(file) == id));
    all
}

pub fn capture<'a>() -> Defined<'a> {
    let about = "A library that an import loads with RTLD_GLOBAL, whose symbols take the place of another \
                 package's or of the C++ runtime's. The input has one of the two files.";
    let mut table = Definition::per_input("capture", about, captures);
    table.mark(|row| {
        let is_own = |file: &FileId| set(row.at).owner(*file) == row.at.facts.subject.id;
        Mark {
            file: row.victim.into_iter().chain([row.library]).find(is_own),
            ..Mark::new("global", file_name(&set(row.at)[row.library].path))
        }
    });
    table.column("module", "The import", |row| row.module.clone());
    table.column("library", "The library", |row| set(row.at)[row.library].path.as_str());
    table.column("holder", "Its distribution", |row| label_of_owner(row.at, row.library));
    table.column(
        "victim",
        "The other package's file that loses the most symbols; absent for the C++ runtime",
        |row| Some(set(row.at)[row.victim?].path.as_str()),
    );
    table.column("victim-project", "That file's project", |row| {
        set(row.at)[set(row.at).owner(row.victim?)].package.metadata.name.as_deref()
    });
    table.column("count", "How many symbols are captured", |row| row.names.len());
    table.column("brief", "The shortest, demangled, and a count", |row| {
        brief(row.names.iter().map(String::as_str))
    });
    table.done()
}

fn openmp_loads(at: FileContext) -> Vec<(String, Vec<FileId>)> {
    let id = at.facts.subject.id;
    let several = |each: &Loaded| {
        (each.distribution == id && !each.openmp_runtimes.is_empty())
            .then(|| (each.module.clone(), each.openmp_runtimes.clone()))
    };
    if let Some(imports) = at.facts.imports {
        return imports.loaded.iter().filter_map(several).collect();
    }
    let runtimes = interposition::openmp_runtimes(set(at));
    let ids = BTreeSet::from_iter((!runtimes.is_empty()).then_some(id));
    Loaded::by_imports_of(at.graph(), environment(at), ids, &runtimes).iter().filter_map(several).collect()
}

pub fn openmp<'a>() -> Defined<'a> {
    let about = "An import that loads several OpenMP runtimes of LLVM's or Intel's kind, of which the input \
                 brings one.";
    let mut table = Definition::per_input("openmp", about, openmp_loads);
    table.mark(|row| Mark::new("import", &row.0));
    table.column("module", "The import", |row| row.0.clone());
    table.column("runtimes", "The libraries", |row| {
        Vec::from_iter(row.1.iter().map(|&file| set(row.at)[file].path.as_str()))
    });
    table.done()
}
