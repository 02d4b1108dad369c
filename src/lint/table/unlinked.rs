//! Tables about imports from libraries that a file does not link, and from Python.

use std::collections::HashSet;

use itertools::Itertools;

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use super::symbols::unsupplied_cuda_imports;
use crate::engine::provider::{Answer, frameworks, is_python_symbol, stable_since};
use crate::engine::resolve::{Transitive, UnresolvedCause};
use crate::read::model::Dotted;
use crate::read::model::module::split_name;
use crate::support::{LibraryName, grouped, sample, stem_of};

/// For the tables of a file's undefined symbols.
pub fn load_columns<'a, Item: 'a>(table: &mut Definition<'a, Item>) {
    table.column("rtld-global", "Python code may load a library with `RTLD_GLOBAL` before the file", |row| {
        row.at.imports().global_definitions(row.at.graph(), row.at.id) != Answer::No
    });
    table.column("stops-import", "An import fails on the file's undefined symbols", |row| {
        row.at.imports().stops_import(row.at.id, None)
    });
}

struct Unlinked<'a> {
    stem: &'a str,
    is_system: bool,
    names: Vec<String>,
}

pub fn unlinked<'a>() -> Defined<'a> {
    let about = "A library of NVIDIA's or the system's that the file imports from without linking it.";
    let mut table = Definition::per_file("unlinked", about, unlinked_libraries);
    table.mark(|row| Mark::new("imports", &row.names[0]));
    table.column("library", "Such as `libcuda` or `librt`", |row| row.stem);
    table.column("system", "The library is a system library", |row| row.is_system);
    table.column("names", "The strong imports", |row| row.names.clone());
    table.column("sample", "A few, demangled, and a count", |row| {
        sample(row.names.iter().map(String::as_str))
    });
    table.column("supplier", "A declared dependency that brings it", |row| {
        let dependencies = row.at.subject.dependencies();
        match row.is_system {
            // A framework's global libraries load the system's.
            true => frameworks().find_map(|(_, api)| Some(dependencies.providers_of(api).first()?.name())),
            false => dependencies.supplier(&LibraryName::parse(row.stem)),
        }
    });
    load_columns(&mut table);
    table.done()
}

fn unlinked_libraries(at: FileContext<'_>) -> Vec<Unlinked<'_>> {
    let of_nvidia = unsupplied_cuda_imports(at).map(|(symbol, stem)| ((false, stem), symbol.text()));
    // An installation has a real C library and interpreter, which may well bring the name.
    let graph = if at.graph().loader.config.machine.is_some() { at.graph() } else { at.alone() };
    let unlinked = graph.unresolved(at.id).iter().filter(|each| each.cause == UnresolvedCause::Unlinked);
    let of_system = unlinked
        .map(|each| ((true, stem_of(each.library.as_deref().unwrap_or_default())), each.name.clone()));
    let libraries = grouped(of_nvidia.chain(of_system).sorted()).into_iter();
    libraries.map(|((is_system, stem), names)| Unlinked { stem, is_system, names }).collect()
}

struct BeyondAbi {
    promised: (u32, u32),
    /// Newest first.
    newer: Vec<((u32, u32), String)>,
    unstable: Vec<String>,
}

pub fn beyond_abi3<'a>() -> Defined<'a> {
    let about =
        "In an `abi3` wheel, the file's strong imports from Python that its tag does not cover, in one row.";
    let mut table = Definition::per_file("beyond-abi3", about, beyond_abi);
    let dotted = |(major, minor): (u32, u32)| Dotted(format!("{major}.{minor}"));
    table.mark(|row| {
        Mark::new("imports", row.newer.first().map_or_else(|| &row.unstable[0], |(_, name)| name))
    });
    table.column("promised", "The oldest Python of the tag", move |row| dotted(row.promised));
    table.column(
        "needed",
        "The newest release that added one of the imports to the stable ABI",
        move |row| Some(dotted(row.newer.first()?.0)),
    );
    table.column(
        "newer",
        "A few of the imports that joined the stable ABI after `promised`, and a count",
        |row| (!row.newer.is_empty()).then(|| sample(row.newer.iter().map(|(_, name)| name.as_str()))),
    );
    table.column("unstable", "A few of the imports that are outside the stable ABI, and a count", |row| {
        (!row.unstable.is_empty()).then(|| sample(row.unstable.iter().map(String::as_str)))
    });
    table.done()
}

fn beyond_abi(at: FileContext) -> Option<BeyondAbi> {
    let promised = at.subject.package().metadata.stable_abi()?;
    let own = split_name(&at.file().installed).filter(|(_, tag)| !tag.is_empty() && !tag.starts_with("abi3"));
    // A module for one Python has all that its headers had, and an `abi3` sibling serves the other Pythons.
    if let Some((name, _)) = own
        && at.subject.files().any(|(_, file)| {
            split_name(&file.installed).is_some_and(|(other, tag)| other == name && tag.starts_with("abi3"))
        })
    {
        return None;
    }
    let imports =
        at.file().elf.symbols.imports().filter(|symbol| !symbol.weak && is_python_symbol(symbol.name));
    let mut beyond: Vec<_> =
        imports.filter(|symbol| stable_since(symbol.name).is_none_or(|since| since > promised)).collect();
    if beyond.is_empty() {
        return None;
    }
    let closure = at.alone().closure(at.id);
    let exports = closure.iter().flat_map(|&file| at.set()[file].elf.symbols.exports());
    let bundled: HashSet<_> =
        exports.map(|symbol| symbol.name).filter(|name| is_python_symbol(name)).collect();
    let undefined: HashSet<_> =
        at.alone().unresolved(at.id).iter().map(|each| each.name.as_bytes()).collect();
    beyond.retain(|symbol| !bundled.contains(symbol.name) && !undefined.contains(symbol.name));
    let (mut newer, mut unstable) = (Vec::new(), Vec::new());
    for symbol in beyond {
        match stable_since(symbol.name) {
            Some(_) if own.is_some() => {}
            Some(since) => newer.push((since, symbol.text())),
            // Binding libraries such as shiboken define names of their own that start with `Py`.
            None if at.alone().brings(at.id, Transitive::UnknownBesidesFrameworks) => {}
            None => unstable.push(symbol.text()),
        }
    }
    newer.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(&b.1)));
    unstable.sort();
    (!newer.is_empty() || !unstable.is_empty()).then_some(BeyondAbi { promised, newer, unstable })
}
