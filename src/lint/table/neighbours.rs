//! Tables about a distribution and its neighbours. They have rows only under `--with` and `doctor`.

use std::collections::BTreeSet;

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::engine::neighbours::Clash;
use crate::read::model::{FileId, Operands, texts};
use crate::read::requirements::regardless_of_markers;
use crate::support::{brief, file_name, folder_of, grouped};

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
    let about =
        "The other distribution has only libraries, and requirements name the input and not the other";
    table.column("leftover", about, |row| {
        let set = row.at.set();
        let (own, other) =
            (set[row.at.subject.id].package.metadata.project()?, set[row.loser].package.metadata.project()?);
        let is_named = |project: &str| {
            let mut requirements =
                set.distributions().flat_map(|(_, each)| regardless_of_markers(&each.package.metadata));
            requirements.any(|requirement| requirement.name == project)
        };
        Some(
            row.is_winner_known
                && set[row.loser].files.iter().all(|file| !file.elf.is_python_extension)
                && is_named(&own)
                && !is_named(&other),
        )
    });
    table.column("key", "For `same-cause`", |row| {
        format!("{} over {}", row.at.label(row.at.subject.id), row.at.label(row.loser))
    });
    table.column(
        "has-fault",
        "Some file lacks a symbol for this reason, as the `fault` table shows",
        |row| {
            let pair = (Some(row.at.subject.id), Some(row.loser));
            row.at.imports().faults.iter().any(|fault| (fault.holder, fault.overwritten) == pair)
        },
    );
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
    table.column("has-fault", "A library there lacks a symbol, as the `fault` table shows", |row| {
        let mut lacking = row.at.imports().faults.iter().filter_map(|fault| fault.library);
        lacking.any(|library| row.at.set()[library].folder() == row.at.set()[row[0].library].folder())
    });
    table.done()
}

pub fn companion<'a>() -> Defined<'a> {
    let about = "For an input that is built for CUDA, each other CUDA distribution that will share its \
            process.";
    let mut table = Definition::per_input("companion", about, |at| {
        let Some(installed) = at.context.installed else { return Vec::new() };
        let own = installed.runtime_majors();
        // A package may require a build for each CUDA major, and use one.
        let uses = |other| {
            if installed.all.checked.is_some() {
                return true;
            }
            let own =
                Vec::from_iter(at.imports().loaded.iter().filter(|each| each.distribution == installed.id));
            own.is_empty() || own.iter().any(|loaded| loaded.owners.contains(&other))
        };
        let companions = if own.is_empty() { Vec::new() } else { installed.companions(uses) };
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
