//! Tables about a distribution and its neighbours. They have rows only under `--with` and `doctor`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use crate::model::{FileId, Operands, texts};
use crate::neighbours::{Clash, Missing, Overwrite};
use crate::requirements::Requirement;
use crate::resolve::Resolution;
use crate::support::{brief, file_name, folder_of, grouped};

pub fn overwrite_key(at: FileContext, overwrite: &Overwrite) -> String {
    format!("{} over {}", at.owner_label(overwrite.file), at.label(overwrite.loser))
}

pub fn requirement_key(at: FileContext, requirement: &Requirement) -> String {
    format!("{} asks for {}", at.label(at.subject.id), requirement.text())
}

pub fn missing<'a>() -> Defined<'a> {
    let about = "Needed libraries that no installed package provides. A library that is installed in \
            another version has its own row, and the rest share one. NVIDIA's optional plug-ins have \
            no rows, nor has a file whose sibling is built for the installed version.";
    let mut table = Definition::per_input("missing", about, missing_groups);
    table.mark(|row| Mark { file: Some(row[0].file), ..Mark::new("NEEDED", row[0].name) });
    table.column("name", "The first missing library", |row| row[0].name);
    table.column("names", "All the missing libraries", |row| {
        BTreeSet::from_iter(row.iter().map(|each| each.name))
    });
    table.column("files", "The names of the files that need them", |row| {
        BTreeSet::from_iter(row.iter().map(|each| file_name(row.at.path(each.file))))
    });
    table.column("other", "The other version of the library that is installed", |row| {
        Some(row[0].other.as_ref()?.name.clone())
    });
    table.column("holder", "The distribution that has `other`", |row| {
        Some(row.at.label(row[0].other.as_ref()?.holder))
    });
    table.column(
        "foreseen",
        "`other` would come from a dependency of `holder` that was not passed on the command line",
        |row| Some(row[0].other.as_ref()?.is_predicted),
    );
    table.column(
        "uninstalled",
        "Declared dependencies that would provide a missing library, and are not installed",
        |row| BTreeSet::from_iter(row.iter().filter_map(|each| each.supplier)),
    );
    table.column(
        "deleted-from",
        "Distributions that record a missing library, though the file is not on disk",
        |row| BTreeSet::from_iter(row.iter().filter_map(|each| Some(each.deleted_from?.package.label()))),
    );
    let about = "Where `other` is present, a requirement of the input that an installed neighbour does \
            not meet";
    let broken = |row: &Row<'a, Vec<Missing>>| {
        row[0].other.as_ref().and(row.at.context.installed)?.broken_requirement()
    };
    table.column("requirement", about, move |row| Some(broken(row)?.text()));
    table.column("key", "For `same-cause`; empty without `requirement`", move |row| {
        broken(row).map(|requirement| requirement_key(row.at, requirement)).unwrap_or_default()
    });
    table.done()
}

fn missing_groups(at: FileContext<'_>) -> Vec<Vec<Missing<'_>>> {
    let Some(installed) = at.context.installed else { return Vec::new() };
    let (outdated, mut absent): (Vec<_>, Vec<_>) =
        installed.missing().into_iter().partition(|each| each.other.is_some());
    // A library that a checked wheel lacks even on its own is reported through the `needed` table.
    let mut explained = HashMap::new();
    let explained_in = |file: FileId| {
        let brought =
            at.alone().needs[file].iter().filter(|need| matches!(need.resolution, Resolution::Dependency(_)));
        HashSet::<_>::from_iter(brought.map(|need| need.name.as_str()))
    };
    absent.retain(|each| {
        installed.all.checked.is_none()
            || explained.entry(each.file).or_insert_with(|| explained_in(each.file)).contains(each.name)
    });
    outdated.into_iter().map(|each| vec![each]).chain(Some(absent).filter(|all| !all.is_empty())).collect()
}

pub fn overwrite<'a>() -> Defined<'a> {
    let about = "One of the input's ELF files whose path another distribution owns too, with other content.";
    let mut table = Definition::per_input("overwrite", about, |at| {
        at.context.installed.into_iter().flat_map(|installed| installed.overwrites())
    });
    table.mark(|row| Mark { file: Some(row.file), ..Mark::new("path", row.at.path(row.file)) });
    table.column("path", "The file", |row| row.at.path(row.file));
    table.column("other", "The other distribution", |row| row.at.label(row.loser));
    table.column(
        "won",
        "The input's copy is on disk. If false, the file on disk is the copy of neither distribution",
        |row| row.is_winner_known,
    );
    table.column("projects", "Both names, quoted as the operands of a pip command", |row| {
        let projects = [row.at.subject.id, row.loser].map(|id| row.at.set()[id].package.metadata.project());
        Operands(projects.into_iter().flatten().collect())
    });
    table.column("other-users", "The distributions that depend on the other, and not on the input", |row| {
        let (all, own) = (row.at.environment()?, row.at.subject.id);
        let users = all.set().distributions().map(|(id, _)| id);
        let users = users.filter(|&id| all.depends_on(id, row.loser) && !all.depends_on(id, own));
        Some(Vec::from_iter(users.map(|id| row.at.label(id))))
    });
    table.column("key", "For `same-cause`", |row| overwrite_key(row.at, row));
    table.done()
}

pub fn clash<'a>() -> Defined<'a> {
    let about = "Two distributions ship the same SONAME, and a file needs a symbol that only one copy \
            exports. The input has that file or, under `--with`, the other copy.";
    let mut table = Definition::per_input("clash", about, |at| {
        let all = at.environment().into_iter().flat_map(|all| all.clashes());
        all.filter(move |each| own_side(at, each).is_some())
    });
    table.mark(|row| Mark { file: own_side(row.at, row), ..Mark::new("clash", &row.soname) });
    table.column("soname", "The SONAME of both libraries", |row| row.soname.as_str());
    table.column("user", "The file's distribution", |row| row.at.owner_label(row.user));
    table.column("expected", "The distribution of the library that the file is meant to get", |row| {
        row.at.owner_label(row.expected)
    });
    table.column("intruder", "The distribution of the other library", |row| row.at.owner_label(row.intruder));
    table.column("names", "The imports, mangled", |row| row.names.clone());
    table.column("brief", "The shortest, without its parameters, and a count", |row| {
        brief(row.names.iter().map(String::as_str))
    });
    table.column("intruder-linked", "Some file links the other library", |row| row.is_intruder_linked);
    table.column(
        "intruder-later",
        "`intruder` depends on `user`, which is then usually imported first",
        |row| {
            Some(
                row.at
                    .environment()?
                    .depends_on(row.at.set().owner(row.intruder), row.at.set().owner(row.user)),
            )
        },
    );
    table.column("key", "For `same-cause`", |row| {
        texts(BTreeSet::from([row.expected, row.intruder].map(|file| row.at.owner_label(file)))).join(" and ")
    });
    table.done()
}

fn own_side(at: FileContext, clash: &Clash) -> Option<FileId> {
    let intruder = at.environment()?.checked.map(|_| clash.intruder);
    [clash.user].into_iter().chain(intruder).find(|&file| at.subject.owns(file))
}

pub fn shadowed<'a>() -> Defined<'a> {
    let about = "A folder of LD_LIBRARY_PATH from which the input gets libraries, though it or a dependency \
                 has other copies.";
    let mut table = Definition::per_input("shadowed", about, |at| {
        let all = at.context.installed.into_iter().flat_map(|installed| installed.shadowed());
        grouped(all.map(|each| (folder_of(at.path(each.library)), each))).into_values()
    });
    table.mark(|row| Mark {
        file: Some(row[0].file),
        ..Mark::new("NEEDED", file_name(row.at.path(row[0].library)))
    });
    table.column("folder", "Its real path", |row| folder_of(row.at.path(row[0].library)));
    table.column("names", "The libraries", |row| {
        BTreeSet::from_iter(row.iter().map(|each| file_name(row.at.path(each.library))))
    });
    table.column("holders", "The distributions with the other copies", |row| {
        BTreeSet::from_iter(row.iter().map(|each| row.at.owner_label(each.copy)))
    });
    table.done()
}

pub fn companion<'a>() -> Defined<'a> {
    let about = "For an input that is built for CUDA, each other CUDA distribution that will share its \
            process.";
    let mut table = Definition::per_input("companion", about, |at| {
        let Some(installed) = at.context.installed else { return Vec::new() };
        let own = installed.runtime_majors();
        let companions = if own.is_empty() { Vec::new() } else { installed.companions() };
        let with_majors = companions.into_iter().map(|other| (other.id, other.runtime_majors(), own.clone()));
        Vec::from_iter(with_majors.filter(|(_, theirs, _)| !theirs.is_empty()))
    });
    table.column("label", "Its name and version", |row| row.at.label(row.0));
    table.column(
        "majors",
        "The majors of the shared runtimes that the distribution needs, or else the major in its name",
        |row| row.1.clone(),
    );
    table.column("own-majors", "The input's majors, found in the same way", |row| row.2.clone());
    table.column("shared", "The two have a major in common", |row| !row.1.is_disjoint(&row.2));
    table.done()
}
