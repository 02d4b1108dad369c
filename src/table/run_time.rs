//! Tables about what goes wrong after an import: libraries that are opened, and versions.

use super::define::{Defined, Definition, FileContext, Row};
use super::load_plan::imports;
use super::schema::Mark;
use crate::imports::{Import, Shortfall, Verdict};
use crate::neighbours::OldAbi;
use crate::package_data::CudaRelease;
use crate::requirements::Requirement;
use crate::resolve::opened;
use crate::support::{file_name, first_few};

pub const SHORTFALL: &str = "shortfall";

fn shortfalls(at: FileContext<'_>) -> Vec<(&Import, &Shortfall)> {
    let working = imports(at).filter(|import| import.verdict() != Verdict::Fails);
    working.flat_map(|import| import.shortfalls.iter().map(move |each| (import, each))).collect()
}

pub fn shortfall<'a>() -> Defined<'a> {
    let about = "Under `doctor`, libraries that a package [opens after its import](run-time.md), and does \
                 not get for one reason.";
    let mut table = Definition::per_input(SHORTFALL, about, shortfalls);
    table.mark(|row| Mark::new("import", &row.0.module));
    table.column("module", "The import", |row| row.0.module.as_str());
    table.column("kind", "The reason", |row| row.1.kind);
    table.column("importance", "How much the package needs the libraries", |row| row.1.importance);
    table.column("features", "What needs the libraries, where that is known", |row| row.1.features.clone());
    table.column("falls-back-to-cpu", "Without the libraries, the package runs on the CPU", |row| {
        row.1.falls_back_to_cpu
    });
    table.column("consequence", "That, or `features`, as words that follow \"imports\"", |row| {
        match &row.1.features[..] {
            _ if row.1.falls_back_to_cpu => "and will run on the CPU".into(),
            [] => "and may fail later".into(),
            features => format!("without {}", features.join(", ")),
        }
    });
    table.column("names", "The libraries", |row| row.1.names.clone());
    table.column("sample", "A few of `names`, and a count", |row| first_few(&row.1.names, 3));
    table.column("holder", "The distribution that has or had a library, or another version of it", |row| {
        Some(row.at.label(row.1.holder?))
    });
    table.column("found", "The other version's name", |row| row.1.found.as_deref());
    table.column("folders", "Those that have the libraries and are not searched, joined by `:`", |row| {
        row.1.folders.join(":")
    });
    table.column(
        "requirements",
        "Those that would install the libraries, or the one that rules `holder` out",
        |row| row.1.requirements.clone(),
    );
    table.column("preloader", "A call by which the user can have the package load the libraries", |row| {
        row.1.preloader.as_deref()
    });
    table.column("newer-than-data", "No data is for this version of the package", |row| row.1.is_newer);
    table.column(
        "on-machine",
        "The system's libraries were looked at, as they are not among wheels",
        |row| row.at.environment().is_some_and(|all| all.machine.is_some()),
    );
    table.column("repairable", "A command is known that repairs it", |row| !row.1.remedies.is_empty());
    table.column("conflict", "Why no command repairs it safely, and the choices", |row| {
        row.1.conflict.as_deref()
    });
    table.done()
}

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
    match at.context.imports.and(at.context.installed) {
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

pub fn cuda_mismatch<'a>() -> Defined<'a> {
    let about = "A framework among the neighbours, whose CUDA the input's [data](package-data.md) \
                 says it must share and does not.";
    let mut table = Definition::per_input("cuda-mismatch", about, |at| at.context.installed?.cuda_mismatch());
    let text = |(major, minor): &CudaRelease| format!("{major}.{minor}");
    table.column("framework", "That distribution", |row| row.at.label(row.framework));
    table.column("framework-cuda", "The CUDA release that it is built for", move |row| text(&row.frameworks));
    table.column("own-cuda", "Those that the input is built for", move |row| {
        Vec::from_iter(row.own.iter().map(text))
    });
    table.column(
        "refuses",
        "The input's import raises an error, where otherwise only its GPU code fails",
        |row| row.refuses,
    );
    table.column("variable", "A variable that chooses another of the input's builds", |row| {
        row.variable.as_deref()
    });
    table.column("newer-than-data", "No data is for this version of one of the two", |row| row.is_newer);
    table.done()
}
