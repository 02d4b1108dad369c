//! Tables about a distribution and its neighbours. They have rows only under `--with` and `doctor`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::model::{DistributionId, FileId, Operands, texts};
use crate::neighbours::{Clash, InstalledDist, Missing, Overwrite};
use crate::requirements::Requirement;
use crate::resolve::Resolution;
use crate::support::{brief, file_name, folder_of};

/// An item with the distribution that it is about.
type Among<'a, Item> = (InstalledDist<'a>, Item);

fn rows<'a, Item>(
    at: FileContext<'a>,
    items: impl FnOnce(InstalledDist<'a>) -> Vec<Item>,
) -> Vec<Among<'a, Item>> {
    let Some(installed) = at.facts.installed else { return Vec::new() };
    items(installed).into_iter().map(|item| (installed, item)).collect()
}

fn label(installed: InstalledDist, id: DistributionId) -> String {
    installed.all.set()[id].package.label()
}

fn label_of(installed: InstalledDist, file: FileId) -> String {
    installed.all.set().package_of(file).label()
}

pub fn overwrite_key(installed: InstalledDist, overwrite: &Overwrite) -> String {
    format!("{} over {}", label_of(installed, overwrite.file), label(installed, overwrite.loser))
}

pub fn requirement_key(installed: InstalledDist, requirement: &Requirement) -> String {
    format!("{} asks for {}", label(installed, installed.id), requirement.text())
}

pub fn shadow_key(installed: InstalledDist, library: FileId) -> String {
    folder_of(&installed.all.set()[library].path).into()
}

pub fn missing<'a>() -> Defined<'a> {
    let about = "Needed libraries that no installed package provides. A library that is installed in \
            another version has its own row, and the rest share one. NVIDIA's optional plug-ins have \
            no rows, nor has a file whose sibling is built for the installed version.";
    let mut table =
        Definition::per_input("missing", about, |at| rows(at, |installed| missing_groups(at, installed)));
    table.mark(|row| Mark { file: Some(row.1[0].file), ..Mark::new("NEEDED", row.1[0].name) });
    table.column("name", "The first missing library", |row| row.1[0].name);
    table.column("names", "All the missing libraries", |row| {
        BTreeSet::from_iter(row.1.iter().map(|each| each.name))
    });
    table.column("files", "The names of the files that need them", |row| {
        BTreeSet::from_iter(row.1.iter().map(|each| file_name(&row.0.all.set()[each.file].path)))
    });
    table.column("other", "The other version of the library that is installed", |row| {
        Some(row.1[0].other.as_ref()?.name.clone())
    });
    table.column("holder", "The distribution that has `other`", |row| {
        Some(label(row.0, row.1[0].other.as_ref()?.holder))
    });
    table.column(
        "foreseen",
        "`other` would come from a dependency of `holder` that was not passed on the command line",
        |row| Some(row.1[0].other.as_ref()?.is_predicted),
    );
    table.column(
        "uninstalled",
        "Declared dependencies that would provide a missing library, and are not installed",
        |row| BTreeSet::from_iter(row.1.iter().filter_map(|each| each.supplier)),
    );
    table.column(
        "deleted-from",
        "Distributions that record a missing library, though the file is not on disk",
        |row| BTreeSet::from_iter(row.1.iter().filter_map(|each| Some(each.deleted_from?.package.label()))),
    );
    let about = "Where `other` is present, a requirement of the input that an installed neighbour does \
            not meet";
    let broken =
        |row: &Among<'a, Vec<Missing>>| row.1[0].other.as_ref().and_then(|_| row.0.broken_requirement());
    table.column("requirement", about, move |row| Some(broken(row)?.text()));
    table.column("key", "For `same-cause`; empty without `requirement`", move |row| {
        broken(row).map(|requirement| requirement_key(row.0, requirement)).unwrap_or_default()
    });
    table.done()
}

fn missing_groups<'a>(at: FileContext<'a>, installed: InstalledDist<'a>) -> Vec<Vec<Missing<'a>>> {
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
        rows(at, |installed| installed.overwrites().iter().collect())
    });
    table.mark(|row| Mark { file: Some(row.1.file), ..Mark::new("path", &row.0.all.set()[row.1.file].path) });
    table.column("path", "The file", |row| row.0.all.set()[row.1.file].path.as_str());
    table.column("other", "The other distribution", |row| label(row.0, row.1.loser));
    table.column(
        "won",
        "The input's copy is on disk. If false, the file on disk is the copy of neither distribution",
        |row| row.1.is_winner_known,
    );
    table.column("projects", "Both names, quoted as the operands of a pip command", |row| {
        let ids = [row.0.id, row.1.loser];
        Operands(ids.into_iter().filter_map(|id| row.0.all.set()[id].package.metadata.project()).collect())
    });
    table.column("other-users", "The distributions that depend on the other, and not on the input", |row| {
        let all = row.0.all;
        let users = all.set().distributions().map(|(id, _)| id);
        let users = users.filter(|&id| all.depends_on(id, row.1.loser) && !all.depends_on(id, row.0.id));
        Vec::from_iter(users.map(|id| label(row.0, id)))
    });
    table.column("key", "For `same-cause`", |row| overwrite_key(row.0, row.1));
    table.done()
}

pub fn clash<'a>() -> Defined<'a> {
    let about = "Two distributions ship the same SONAME, and a file needs a symbol that only one copy \
            exports. The input has that file or, under `--with`, the other copy.";
    let mut table = Definition::per_input("clash", about, |at| {
        rows(at, |installed| {
            installed.all.clashes().iter().filter(|each| own_side(installed, each).is_some()).collect()
        })
    });
    let soname = |installed: InstalledDist<'a>, clash: &Clash| {
        installed.all.set()[clash.intruder].elf.soname.as_deref()
    };
    table.mark(|row| {
        let soname = row.0.all.set()[row.1.intruder].elf.soname.as_deref().unwrap_or_default();
        Mark { file: own_side(row.0, row.1), ..Mark::new("clash", soname) }
    });
    table.column("soname", "The SONAME of both libraries", move |row| soname(row.0, row.1));
    table.column("user", "The file's distribution", |row| label_of(row.0, row.1.user));
    table.column("expected", "The distribution of the library that the file is meant to get", |row| {
        label_of(row.0, row.1.expected)
    });
    table.column("intruder", "The distribution of the other library", |row| label_of(row.0, row.1.intruder));
    table.column("names", "The imports, mangled", |row| row.1.names.clone());
    table.column("brief", "The shortest, without its parameters, and a count", |row| {
        brief(row.1.names.iter().map(String::as_str))
    });
    table.column("intruder-linked", "Some file links the other library", |row| row.1.is_intruder_linked);
    table.column(
        "intruder-later",
        "`intruder` depends on `user`, which is then usually imported first",
        |row| {
            let set = row.0.all.set();
            row.0.all.depends_on(set.owner(row.1.intruder), set.owner(row.1.user))
        },
    );
    table.column("key", "For `same-cause`", |row| {
        texts(BTreeSet::from([row.1.expected, row.1.intruder].map(|file| label_of(row.0, file))))
            .join(" and ")
    });
    table.done()
}

fn own_side(installed: InstalledDist, clash: &Clash) -> Option<FileId> {
    let intruder = installed.all.checked.map(|_| clash.intruder);
    [clash.user].into_iter().chain(intruder).find(|&file| installed.owns(file))
}

pub fn shadowed<'a>() -> Defined<'a> {
    let about = "A folder of LD_LIBRARY_PATH from which the input gets libraries, though it or a dependency \
                 has other copies.";
    let mut table = Definition::per_input("shadowed", about, |at| {
        rows(at, |installed| {
            let mut by_folder = BTreeMap::<_, Vec<_>>::new();
            for each in installed.shadowed() {
                let files @ [_, library, _] = [each.file, each.library, each.copy];
                by_folder.entry(shadow_key(installed, library)).or_default().push(files);
            }
            by_folder.into_iter().collect()
        })
    });
    table.mark(|row| {
        let [file, library, _] = row.1.1[0];
        Mark { file: Some(file), ..Mark::new("NEEDED", file_name(&row.0.all.set()[library].path)) }
    });
    table.column("folder", "Its real path", |row| row.1.0.clone());
    table.column("names", "The libraries", |row| {
        BTreeSet::from_iter(row.1.1.iter().map(|[_, library, _]| file_name(&row.0.all.set()[*library].path)))
    });
    table.column("holders", "The distributions with the other copies", |row| {
        BTreeSet::from_iter(row.1.1.iter().map(|[.., copy]| label_of(row.0, *copy)))
    });
    table.done()
}

pub fn companion<'a>() -> Defined<'a> {
    let about = "For an input that is built for CUDA, each other CUDA distribution that will share its \
            process.";
    let mut table = Definition::per_input("companion", about, |at| {
        rows(at, |installed| {
            let own = installed.runtime_majors();
            let companions = if own.is_empty() { Vec::new() } else { installed.companions() };
            let with_majors =
                companions.into_iter().map(|other| (other.id, other.runtime_majors(), own.clone()));
            with_majors.filter(|(_, theirs, _)| !theirs.is_empty()).collect()
        })
    });
    table.column("label", "Its name and version", |row| label(row.0, row.1.0));
    table.column(
        "majors",
        "The majors of the shared runtimes that the distribution needs, or else the major in its name",
        |row| row.1.1.clone(),
    );
    table.column("own-majors", "The input's majors, found in the same way", |row| row.1.2.clone());
    table.column("shared", "The two have a major in common", |row| !row.1.1.is_disjoint(&row.1.2));
    table.done()
}
