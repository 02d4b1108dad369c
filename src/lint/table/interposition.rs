//! Tables about libraries that all load, and then get in each other's way.

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::engine::imports::interposition::{self, Capture, Loaded};
use crate::read::model::FileId;
use crate::support::{brief, file_name};

fn captures(at: FileContext) -> Vec<Capture> {
    if at.environment().is_none() && !interposition::may_capture(at.set(), at.subject.id) {
        return Vec::new();
    }
    // `doctor` tells of a capture once, and a check under either side.
    let is_own = |each: &&Capture| {
        at.subject.owns(each.victim.unwrap_or(each.library))
            || (!at.is_doctor() && at.subject.owns(each.library))
    };
    at.imports().captures.iter().filter(is_own).cloned().collect()
}

pub fn capture<'a>() -> Defined<'a> {
    let about = "A library that an import loads with RTLD_GLOBAL, whose symbols take the place of another \
                 package's or of the C++ runtime's. The input has one of the two files.";
    let mut table = Definition::per_input("capture", about, captures);
    table.mark(|row| {
        let is_own = |file: &FileId| row.at.subject.owns(*file);
        Mark {
            file: row.victim.into_iter().chain([row.library]).find(is_own),
            ..Mark::new("global", file_name(row.at.path(row.library)))
        }
    });
    table.column("module", "The import", |row| row.module.clone());
    table.column("library", "The library", |row| row.at.path(row.library));
    table.column("holder", "Its distribution", |row| row.at.owner_label(row.library));
    table.column(
        "victim",
        "The other package's file that loses the most symbols; absent for the C++ runtime",
        |row| Some(row.at.path(row.victim?)),
    );
    table.column("victim-project", "That file's project", |row| {
        row.at.set().package_of(row.victim?).metadata.name.as_deref()
    });
    table.column("count", "How many symbols are captured", |row| row.names.len());
    table.column("brief", "The shortest, demangled, and a count", |row| {
        brief(row.names.iter().map(String::as_str))
    });
    table.done()
}

fn openmp_loads(at: FileContext) -> Vec<(String, Vec<FileId>)> {
    let id = at.subject.id;
    let several = |each: &Loaded| {
        (each.distribution == id && !each.openmp_runtimes.is_empty())
            .then(|| (each.module.clone(), each.openmp_runtimes.clone()))
    };
    if at.environment().is_none() && interposition::openmp_runtimes(at.set()).is_empty() {
        return Vec::new();
    }
    at.imports().loaded.iter().filter_map(several).collect()
}

pub fn openmp<'a>() -> Defined<'a> {
    let about = "An import that loads several OpenMP runtimes of LLVM's or Intel's kind, of which the input \
                 brings one.";
    let mut table = Definition::per_input("openmp", about, openmp_loads);
    table.mark(|row| Mark::new("import", &row.0));
    table.column("module", "The import", |row| row.0.clone());
    table.column("runtimes", "The libraries", |row| {
        Vec::from_iter(row.1.iter().map(|&file| row.at.path(file)))
    });
    table.done()
}
