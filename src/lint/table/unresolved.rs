//! The table of imports that cannot bind, and whose fault that is.

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use super::unlinked::load_columns;
use crate::engine::resolve::{Unresolved, UnresolvedCause};
use crate::read::model::{DistributionId, FileId};
use crate::support::{brief, grouped, sample};

type Symbols<'a> = Vec<&'a Unresolved>;

/// The distribution of a library, unless that is the input.
fn other_owner(at: FileContext, library: FileId) -> Option<DistributionId> {
    (!at.subject.owns(library)).then(|| at.set().owner(library))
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
        row[0].library.as_deref().or(row[0].lacking.map(|library| row.at.path(library)))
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
    load_columns(&mut table);
    let about = "The neighbour that should define the imports. The `fault` table says more of those";
    table.column("provider", about, |row| Some(row.at.label(other_owner(row.at, row[0].lacking?)?)));
    table.done()
}

fn by_provider(at: FileContext<'_>) -> Vec<Symbols<'_>> {
    let graph = at.graph();
    let (all, unreleased) = (graph.unresolved(at.id), graph.unreleased(at.id));
    if (all.is_empty() && unreleased.is_empty())
        || at.context.installed.is_some_and(|installed| installed.is_unused(at.id))
    {
        return Vec::new();
    }
    let provider = |each: &Unresolved| other_owner(at, each.lacking?);
    let mut undefined = Vec::from_iter(all.iter().filter(|each| each.cause != UnresolvedCause::Unlinked));
    if undefined.iter().any(|each| !each.definers.is_empty()) && at.imports().binds_symbols_of(at.id) {
        undefined.clear();
    }
    let groups = grouped(undefined.into_iter().map(|each| (provider(each), each)));
    let unreleased = (!unreleased.is_empty()).then(|| unreleased.iter().collect());
    groups.into_values().map(worst_first).chain(unreleased).collect()
}

fn worst_first(mut imports: Symbols<'_>) -> Symbols<'_> {
    imports.sort_by_key(|each| each.cause);
    let worst = imports[0].cause;
    imports.retain(|each| each.cause != UnresolvedCause::Elsewhere || worst == UnresolvedCause::Elsewhere);
    imports
}
