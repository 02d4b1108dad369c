//! Tables about what imports load, and why they fail.

use std::collections::BTreeSet;

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use crate::imports::{Cause, CauseKind, EarlyNeed, Import, Verdict, early_needs};
use crate::input::MismatchKind;
use crate::model::module::split_name;
use crate::resolve::vendored::framework_name;
use crate::support::{brief, file_name, first_few};

pub const IMPORT: &str = "import";
pub const IMPORT_FAULT: &str = "import-fault";
const SHOWN: usize = 3;

pub(super) fn imports(at: FileContext<'_>) -> impl Iterator<Item = &Import> {
    at.context.imports.into_iter().flat_map(move |imports| imports.of_distribution(at.subject.id))
}

/// The names that a cause lacks, or else its fault in a few words.
fn lacks(cause: &Cause) -> Vec<String> {
    let file = file_name(cause.path.as_deref().unwrap_or_default());
    match cause.kind {
        CauseKind::Gone => vec![format!("{file} is gone")],
        CauseKind::CutShort => vec![format!("{file} is cut short")],
        CauseKind::OtherPython => vec!["built for another Python".into()],
        CauseKind::Refused => Vec::from_iter(cause.found.clone()),
        CauseKind::StaticTls => vec!["too much static TLS".into()],
        CauseKind::ExecutableStack => vec!["an executable stack".into()],
        CauseKind::OtherCuda => Vec::new(),
        CauseKind::SymbolVersion | CauseKind::OldAbi => Vec::from_iter(cause.wanted.clone()),
        CauseKind::Module
        | CauseKind::Library
        | CauseKind::Dependency
        | CauseKind::OtherVersion
        | CauseKind::Driver
        | CauseKind::Order => cause.names.clone(),
        _ => vec![brief(cause.names.iter().map(String::as_str))],
    }
}

pub fn import<'a>() -> Defined<'a> {
    let about = "Under `doctor`, a module that the distribution's users import, with the \
                 [verdict](imports.md) on it.";
    let mut table = Definition::per_input(IMPORT, about, imports);
    table.mark(|row| Mark::new("import", &row.module));
    table.column("module", "Its name", |row| row.module.as_str());
    table
        .column("verdict", "The verdict, which under `--probe` follows the real import", |row| row.verdict());
    table.column("predicted", "The verdict of the load plan alone", |row| row.predicted);
    table.column("parts", "The paths of the files that cannot load though the import works", |row| {
        row.parts.clone()
    });
    table.column("parts-sample", "The names of a few of `parts`, and a count", |row| {
        let names = row.parts.iter().map(|path| file_name(split_name(path).map_or(path, |(name, _)| name)));
        first_few(&Vec::from_iter(names), 2)
    });
    table.column("lacks", "A few of the things that `parts` lack, and a count", |row| {
        first_few(&Vec::from_iter(BTreeSet::from_iter(row.causes.iter().flat_map(lacks))), 2)
    });
    table.column("damaged", "A file that one of `parts` needs is gone or cut short", |row| {
        row.causes.iter().any(Cause::is_damage)
    });
    table.column("really-imports", "Under `--probe`, whether the real import worked", |row| {
        Some(row.real.as_ref()?.is_ok())
    });
    table.column("real-failure", "How the process of the real import ended", |row| row.real.clone()?.err());
    table.done()
}

type Fault<'a> = (&'a Import, &'a Cause);

fn faults(at: FileContext<'_>) -> impl Iterator<Item = Fault<'_>> {
    let failing =
        imports(at).filter(|import| import.verdict() == Verdict::Fails && import.predicted == Verdict::Fails);
    let count = |import: &Import| if import.fails_with.is_some() { 1 } else { usize::MAX };
    failing.flat_map(move |import| import.causes.iter().take(count(import)).map(move |cause| (import, cause)))
}

pub fn import_fault<'a>() -> Defined<'a> {
    let about =
        "Under `doctor`, one cause of an import's failure. An import that fails with another has one row.";
    let mut table = Definition::per_input(IMPORT_FAULT, about, faults);
    table.mark(|row| Mark::new("import", &row.0.module));
    table.column("module", "The import", |row| row.0.module.as_str());
    table.column("fails-with", "Another distribution's import, which this one runs and which fails", |row| {
        row.0.fails_with.as_deref()
    });
    table.column(
        "alternatives",
        "How many files the import tries in vain; the row is about the first",
        |row| row.0.alternatives,
    );
    table.column("kind", "The [kind of fault](imports.md#faults)", |row| row.1.kind);
    table.column(
        "owner",
        "The distribution whose file or module has the fault, or else the system's file",
        |row| {
            let is_systems = row.at.environment()?.machine == Some(row.1.owner);
            row.1.path.clone().filter(|_| is_systems).or_else(|| Some(row.at.label(row.1.owner)))
        },
    );
    table.column("path", "That file", |row| row.1.path.as_deref());
    table.column("names", "The modules, libraries or mangled symbols that are missing", |row| {
        row.1.names.clone()
    });
    table.column("sample", "A few of `names`, and a count", |row| first_few(&row.1.names, SHOWN));
    table.column("brief", "The shortest symbol, demangled, and a count", |row| {
        brief(row.1.names.iter().map(String::as_str))
    });
    table.column("library", "The library that lacks the symbols", |row| Some(row.at.path(row.1.library?)));
    table.column("holder", "The other distribution that has the library, or another version of it", |row| {
        Some(row.at.label(row.1.holder?))
    });
    table.column("requirement", "The requirement of `owner` on `holder`", requirement);
    table.column("uninstalled", "The declared dependencies that would provide what is missing", |row| {
        row.1.uninstalled.clone()
    });
    table.column(
        "wanted",
        "What the file needs: a Python, a symbol version, a `std::string` ABI, bytes of TLS, a CUDA \
         release, or a requirement",
        |row| row.1.wanted.as_deref(),
    );
    table.column("found", "What is there instead; for `refused`, why the loader refuses the file", |row| {
        row.1.found.as_deref()
    });
    table.column("built-for", "Where `holder` is torch, the releases that `owner` fits instead", |row| {
        row.1.built_for.as_deref()
    });
    table.column(
        "other-build",
        "Another project that can take the place of `owner` and needs none of `names`",
        |row| row.1.other_build(row.at.environment()?),
    );
    table.column("repairable", "The report has a command that repairs it", |row| !row.1.remedies.is_empty());
    table.column("conflict", "Why no command repairs it safely, and the choices", |row| {
        row.1.conflict.as_deref()
    });
    table.done()
}

fn requirement(row: &Row<Fault>) -> Option<String> {
    let all = row.at.environment()?;
    let on_holder = all.requirements_on(&all.set()[row.1.holder?].package.metadata.project()?);
    on_holder.iter().find(|(id, _)| *id == row.1.owner).map(|(_, requirement)| requirement.text())
}

pub fn early_need<'a>() -> Defined<'a> {
    let about = "A library of a dependency, or of the input, that an import needs before anything has \
                 loaded it, and that no search path leads to.";
    let mut table = Definition::per_input("early-need", about, |at| {
        early_needs(at.graph(), at.environment(), at.subject.id)
    });
    let holder = |row: &Row<'a, EarlyNeed>| match (row.at.context.installed, row.copy) {
        (Some(installed), Some(copy)) => {
            row.at.set().package_of(copy).metadata.project().filter(|_| !installed.owns(copy))
        }
        _ => row.at.alone().supplier(row.file, &row.name).map(Into::into),
    };
    table.mark(|row| Mark { file: Some(row.file), ..Mark::new("NEEDED", &row.name) });
    table.column("module", "The import", |row| row.module.clone());
    table.column("name", "The library", |row| row.name.clone());
    table.column("holder", "The other project that has the library", holder);
    table.column("framework", "The package whose core library it is, such as `torch`", |row| {
        framework_name(&row.name)
    });
    table.column("certain", "The library is not one that a system may have", |row| row.is_certain);
    table.column("required", "The import fails with the file", |row| row.is_required);
    table.done()
}

pub fn lost_files<'a>() -> Defined<'a> {
    let about =
        "For an installed distribution, the recorded libraries that are gone or cut short, in one row.";
    let mut table = Definition::per_input("lost-files", about, |at| {
        Some(Vec::from_iter(at.subject.distribution().lost_libraries())).filter(|lost| !lost.is_empty())
    });
    table.mark(|row| Mark {
        member: Some(row[0].path.clone()),
        ..Mark::new("RECORD", file_name(&row[0].path))
    });
    table.column("paths", "The files", |row| Vec::from_iter(row.iter().map(|each| each.path.as_str())));
    table.column("sample", "The names of a few, and a count", |row| {
        first_few(&Vec::from_iter(row.iter().map(|each| file_name(&each.path))), SHOWN)
    });
    table.column("gone", "The first is gone, and not cut short", |row| row[0].kind == MismatchKind::Deleted);
    table.done()
}
