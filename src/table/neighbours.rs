//! Tables about a distribution and its neighbours. They have rows only under `--with` and `doctor`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::model::value::{Operands, texts};
use crate::model::{DistributionId, FileId};
use crate::neighbours::{Clash, InstalledDist, Missing, Overwrite};
use crate::requirements::Requirement;
use crate::resolve::Resolution;
use crate::support::pattern::{file_name, folder_of};
use crate::support::text::brief;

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
    installed.all.owner(file).package.label()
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
    let about = "Needed libraries that nothing supplies: a row for each need of which another version is \
                 there, and one for all the rest. Files that a sibling stands in for, and NVIDIA's \
                 plug-ins, have none.";
    let mut table =
        Definition::per_input("missing", about, |at| rows(at, |installed| missing_groups(at, installed)));
    table.mark(|row| Mark { file: Some(row.1[0].file), ..Mark::new("NEEDED", row.1[0].name) });
    table.column("name", "The first", |row| row.1[0].name);
    table.column("names", "All of them", |row| BTreeSet::from_iter(row.1.iter().map(|each| each.name)));
    table.column("files", "The names of the files that need them", |row| {
        BTreeSet::from_iter(row.1.iter().map(|each| file_name(&row.0.all.set()[each.file].path)))
    });
    table.column("other", "The other version", |row| Some(row.1[0].other.as_ref()?.name.clone()));
    table.column("holder", "The distribution that has that", |row| {
        Some(label(row.0, row.1[0].other.as_ref()?.holder))
    });
    table.column("foreseen", "A dependency of that distribution has it, and is not given", |row| {
        Some(row.1[0].other.as_ref()?.is_predicted)
    });
    table.column(
        "uninstalled",
        "Declared dependencies that would supply some, and are not installed",
        |row| BTreeSet::from_iter(row.1.iter().filter_map(|each| each.supplier)),
    );
    table.column("deleted-from", "Distributions that record some, though they are not on disk", |row| {
        BTreeSet::from_iter(row.1.iter().filter_map(|each| Some(each.deleted_from?.package.label())))
    });
    let about = "Beside another version, a requirement of the input that its neighbour does not meet";
    let broken =
        |row: &Among<'a, Vec<Missing>>| row.1[0].other.as_ref().and_then(|_| row.0.broken_requirement());
    table.column("requirement", about, move |row| Some(broken(row)?.text()));
    table.column("key", "For `same-cause`; empty without that", move |row| {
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
            at.graph().needs[file].iter().filter(|need| matches!(need.resolution, Resolution::Dependency(_)));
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
    table.column("won", "The input's copy is on disk. If not, neither's is", |row| row.1.is_winner_known);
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
    let about = "A file that imports from one distribution's library what another's, of the same SONAME, \
                 lacks. The file is the input's; under `--with`, the other library may be instead.";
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
    table.column("soname", "What both libraries are called", move |row| soname(row.0, row.1));
    table.column("user", "The file's distribution", |row| label_of(row.0, row.1.user));
    table.column("expected", "That of the library that it is meant to get", |row| {
        label_of(row.0, row.1.expected)
    });
    table.column("intruder", "That of the other library", |row| label_of(row.0, row.1.intruder));
    table.column("names", "The imports, mangled", |row| row.1.names.clone());
    table.column("brief", "The shortest, without its parameters, and a count", |row| {
        brief(row.1.names.iter().map(String::as_str))
    });
    table.column("intruder-linked", "Some file links the other library", |row| row.1.is_intruder_linked);
    table.column(
        "intruder-later",
        "The intruder depends on the user, which is then usually imported first",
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
            for files @ [_, library, _] in installed.shadowed() {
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
    let about = "Where the input is for some CUDA majors, each distribution that will share its process and \
                 is for some too.";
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
        "Those of the shared runtimes that it needs, or else the one in its name",
        |row| row.1.1.clone(),
    );
    table.column("own-majors", "The same for the input", |row| row.1.2.clone());
    table.column("shared", "They have one in common", |row| !row.1.1.is_disjoint(&row.1.2));
    table.done()
}
