//! Tables about what goes wrong after an import: libraries that are opened, and versions.

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use crate::engine::neighbours::OldAbi;
use crate::engine::resolve::opened;
use crate::read::requirements::Requirement;
use crate::support::{file_name, first_few};

pub fn front<'a>() -> Defined<'a> {
    let about = "The file itself, where it is a front library that opens its parts at run time.";
    let mut table = Definition::per_file("front", about, |at| opened::parts(at.set(), at.id));
    table.mark(|row| Mark::new("name", file_name(&row.at.file().path)));
    table.column("feature", "What needs the parts", |row| row.0.feature.as_str());
    table.column("parts", "Their names", |row| row.1.clone());
    table.column("sample", "A few of `parts`, and a count", |row| first_few(&row.1, 2));
    table.column("shipped", "The input has some of the parts", |row| {
        opened::ships_any(row.at.set(), row.at.id, &row.1)
    });
    table.done()
}

fn built_for_old_abi(at: FileContext) -> Option<OldAbi> {
    match at.context.installed.filter(|_| at.is_doctor()) {
        // `doctor` reads a file's marks only where the installed release could be too new.
        Some(installed) => installed.abi_mismatch().map(|(old, _)| old),
        None => OldAbi::of(at.set(), at.subject.id),
    }
}

fn own_requirements<'a>(row: &Row<'a, OldAbi>) -> impl Iterator<Item = &'a Requirement> + use<'a> {
    let project = &row.abi.project;
    row.at.subject.distribution().requirements().iter().filter(move |each| each.name == *project)
}

pub fn old_abi<'a>() -> Defined<'a> {
    let about = "The files that were built for old releases of another package's C interface, in one row. \
                 Under `doctor` there is a row only beside a newer release.";
    let mut table = Definition::per_input("old-abi", about, built_for_old_abi);
    table.mark(|row| Mark {
        file: Some(row.files[0]),
        ..Mark::new("built for", format!("{}{}", row.abi.project, row.abi.versions))
    });
    table.column("project", "The package", |row| row.abi.project.as_str());
    table.column("fitting", "A requirement for the releases that the files run with", |row| {
        Some(row.requirement()?.text())
    });
    table.column("count", "How many files there are", |row| row.files.len());
    table.column(
        "too-new",
        "The release of the package among the neighbours, if the files do not run with it",
        |row| Some(row.at.label(row.at.context.installed?.too_new_for(row.abi)?)),
    );
    table.column(
        "loose-requirement",
        "The input's requirement on the package, if it admits other releases",
        |row| {
            let fitting = row.requirement()?;
            own_requirements(row)
                .find(|own| !own.versions.subset_of(&fitting.versions))
                .map(Requirement::text)
        },
    );
    table.done()
}
