//! The table of imports that cannot bind, and whose fault that is.

use super::define::{Defined, Definition, FileContext, Row};
use super::imports::rtld_global_column;
use super::neighbours::{overwrite_key, requirement_key};
use super::schema::Mark;
use crate::loader::Via;
use crate::model::{Distribution, DistributionId, FileId};
use crate::neighbours::{InstalledDist, Overwrite};
use crate::requirements::{self, Requirement};
use crate::resolve::{Cause, TorchRange, Unresolved};
use crate::support::{brief, folder_of, grouped, sample};

#[apply(choice)]
enum Setting {
    LibraryPath,
    Interpreter,
    System,
}

type Imports<'a> = Vec<&'a Unresolved>;

/// The distribution of a library, unless that is the input.
fn other_owner(at: FileContext, library: FileId) -> Option<DistributionId> {
    (!at.subject.owns(library)).then(|| at.set().owner(library))
}

impl<'a> Row<'a, Imports<'a>> {
    fn lacking(&self) -> Option<FileId> {
        self.at.context.installed.and(self[0].lacking)
    }

    fn provider(&self) -> Option<&'a Distribution> {
        Some(&self.at.set()[other_owner(self.at, self.lacking()?)?])
    }

    fn requirement(&self) -> Option<&'a Requirement> {
        self.at.context.installed?.requirement_on(self.provider()?)
    }

    fn is_admitted(&self) -> Option<bool> {
        Some(self.requirement()?.admits(self.provider()?.package.metadata.version.as_ref()?))
    }

    /// A distribution whose requirement on the provider is not met, with that requirement.
    fn other_requirement(&self) -> Option<(&'a Distribution, &'a Requirement)> {
        let (installed, provider) = (self.at.context.installed?, self.provider()?);
        let version = provider.package.metadata.version.as_ref()?;
        installed.all.set().distributions().find_map(|(id, other)| {
            let requirement = InstalledDist { id, ..installed }.requirement_on(provider)?;
            (!requirement.admits(version)).then_some((other, requirement))
        })
    }

    fn overwrite(&self) -> Option<&'a Overwrite> {
        let library = self.lacking()?;
        self.at.environment()?.overwrites[self.at.set().owner(library)]
            .iter()
            .find(|each| each.file == library)
    }

    fn setting(&self) -> Option<Setting> {
        let (installed, library) = (self.at.context.installed?, self.lacking()?);
        // What the interpreter itself loads is there before any search.
        let of_machine = installed.all.is_system_file(library).then_some(Via::System);
        Some(match installed.setting_behind(library).or(of_machine)? {
            Via::LibraryPath => Setting::LibraryPath,
            Via::ProgramPath => Setting::Interpreter,
            _ => Setting::System,
        })
    }
}

pub fn unresolved<'a>() -> Defined<'a> {
    let about = "The file's strong imports and versions that stay undefined under some root. Each \
            neighbour that should define some has a row, as do the `unreleased` ones, and the rest share \
            one. Imports that a \
            member outside the scope defines are listed only if the row has no others.";
    let mut table = Definition::per_file("unresolved", about, by_provider);
    table.mark(|row| Mark::new("imports", &row[0].name));
    let about = "Why the first import is undefined. `stale`: `library` lacks the symbol or its version. \
            `lacking`: `library` should have the symbol, going by its name. `unversioned`: glibc has \
            it only under an old version. `nowhere`: no file has it. `unreleased`: no \
            [release of torch](torch.md) has it. `elsewhere`: `library` has it, \
            outside the scope. `unlinked` never occurs here: such imports are in the `unlinked` \
            table";
    table.column("cause", about, |row| row[0].cause);
    table.column("library", "The member that `cause` refers to", |row| {
        row[0].library.as_deref().or(row.lacking().map(|library| row.at.path(library)))
    });
    table.column("version", "The version of the first import", |row| row[0].version.as_deref());
    table.column("names", "All the imports, mangled", |row| {
        Vec::from_iter(row.iter().map(|each| each.name.as_str()))
    });
    table.column("count", "The number of imports", |row| row.len());
    table.column("sample", "A few, demangled, and a count", |row| sample(row.iter().map(|each| &*each.name)));
    table.column("brief", "The shortest, without its parameters, and a count", |row| {
        let shortest = row.iter().min_by_key(|each| each.name.len()).unwrap_or(&row[0]);
        // NVIDIA's versions are only the library's name again.
        let version = shortest
            .version
            .as_ref()
            .filter(|version| **version != shortest.name && !version.contains(".so"));
        brief(row.iter().map(|each| &*each.name))
            + &version.map(|version| format!(" ({version})")).unwrap_or_default()
    });
    table.column("hosted", "No extension module or program loads the file, so it may be a plug-in", |row| {
        row.iter().all(|each| !each.is_unhosted)
    });
    rtld_global_column(&mut table);
    neighbour_columns(&mut table);
    table.done()
}

fn neighbour_columns<'a>(table: &mut Definition<'a, Imports<'a>>) {
    table.column("provider", "The neighbour that should define the imports", |row| {
        Some(row.provider()?.package.label())
    });
    table.column("requirement", "The input's requirement on `provider`", |row| {
        Some(row.requirement()?.text())
    });
    table.column(
        "optional-requirement",
        "Without `requirement`, that of an extra of the input which `provider` does not meet",
        |row| {
            let provider = &row.provider().filter(|_| row.requirement().is_none())?.package.metadata;
            let (project, version) = provider.project().zip(provider.version.as_ref())?;
            let mut all = requirements::regardless_of_markers(&row.at.subject.package().metadata);
            all.find(|each| each.name == project && !each.admits(version)).map(|each| each.text())
        },
    );
    table.column("built-for", "Where `provider` is torch, the releases that the input fits instead", |row| {
        TorchRange::beside(row.at.graph(), row.at.id, row.lacking()?)?.built_for_words()
    });
    table.column("admitted", "That requirement admits the neighbour's version", Row::is_admitted);
    table.column("wanted", "Any installed distribution's requirement that `provider` does not meet", |row| {
        Some(row.other_requirement()?.1.text())
    });
    table.column("wanted-by", "The distribution that has that requirement", |row| {
        Some(row.other_requirement()?.0.package.label())
    });
    table.column("overwrote", "The distribution whose copy of `library` was overwritten", |row| {
        Some(row.at.label(row.overwrite()?.loser))
    });
    table.column("found-by", "The setting of this machine that leads to `library`", Row::setting);
    table.column(
        "shadows",
        "Where `library` is the machine's, the distribution that has another copy of it",
        |row| Some(row.at.owner_label(row.at.context.installed?.shadowed_by(row.lacking()?)?)),
    );
    table.column("sound-variant", "A sibling that loads, and whose path differs only in numbers", |row| {
        let installed = row.at.context.installed.filter(|_| row.provider().is_some())?;
        Some(row.at.path(installed.working_sibling(row.at.id)?))
    });
    table.column("key", "For `same-cause`; empty where the fault is not shared", |row| {
        match (row.overwrite(), row.lacking(), row.requirement()) {
            (Some(overwrite), ..) => overwrite_key(row.at, overwrite),
            (_, Some(library), _) if row.setting() == Some(Setting::LibraryPath) => {
                folder_of(row.at.path(library)).into()
            }
            (.., Some(requirement)) if row.is_admitted() == Some(false) => {
                requirement_key(row.at, requirement)
            }
            _ => String::new(),
        }
    });
}

fn by_provider(at: FileContext<'_>) -> Vec<Imports<'_>> {
    let graph = at.graph();
    let (all, unreleased) = (graph.unresolved(at.id), graph.unreleased(at.id));
    if (all.is_empty() && unreleased.is_empty())
        || at.context.installed.is_some_and(|installed| installed.is_unused(at.id))
    {
        return Vec::new();
    }
    let provider = |each: &Unresolved| other_owner(at, each.lacking?);
    let groups =
        grouped(all.iter().filter(|each| each.cause != Cause::Unlinked).map(|each| (provider(each), each)));
    let unreleased = (!unreleased.is_empty()).then(|| unreleased.iter().collect());
    groups.into_values().map(worst_first).chain(unreleased).collect()
}

fn worst_first(mut imports: Imports<'_>) -> Imports<'_> {
    imports.sort_by_key(|each| each.cause);
    let worst = imports[0].cause;
    imports.retain(|each| each.cause != Cause::Elsewhere || worst == Cause::Elsewhere);
    imports
}
