//! Tables about what gets loaded by name at run time: extension modules, and libraries that are opened.

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use crate::read::model::module::{self, ExtensionModule};
use crate::read::model::{File, FileId};
use crate::read::scan::BareString;
use crate::read::scan::cuda::libraries::{self, Library};
use crate::support::{file_name, stem_of};

fn file_of(at: FileContext, module: &ExtensionModule) -> Option<FileId> {
    at.set().files_of(at.subject.id).nth(module.file?)
}

pub fn module<'a>() -> Defined<'a> {
    let about = "A member that is named as an extension module, whatever it holds.";
    let mut table = Definition::per_input("module", about, |at| module::modules(at.subject.distribution()));
    table.mark(|row| Mark {
        file: file_of(row.at, row),
        member: Some(row.path.into()),
        ..Mark::new("name", file_name(row.path))
    });
    table.column("path", "Its path in the input", |row| row.path);
    table.column("tag", "What stands before `.so`, such as `abi3`", |row| {
        Some(row.tag).filter(|tag| !tag.is_empty())
    });
    table.column("content", "The member's file type, if it is not a library", |row| row.content);
    table.column("entry-point", "It exports a module's entry point", |row| {
        file_of(row.at, row).is_some_and(|file| row.at.set()[file].elf.is_python_extension)
    });
    let is_guarded = |row: &Row<'a, ExtensionModule>| {
        row.at.imports().is_guarded(row.at.subject, row.path, file_of(row.at, row))
    };
    table.column(
        "passed-over",
        "Python imports another member in its place, or goes on without it",
        move |row| row.is_passed_over || (row.is_for_another_system() && is_guarded(row)),
    );
    table.column(
        "fallback",
        "There is a `.py` of its name, or the code that imports it goes on without it",
        move |row| row.has_source || is_guarded(row),
    );
    table.column(
        "load",
        "What it is to the import of its distribution; absent if that does not come to it",
        |row| row.at.imports().module_role(row.at.subject.id, row.path, file_of(row.at, row)),
    );
    table.column("variants", "How many loadable members have its name, under any tag", |row| {
        row.sibling_tags.len()
    });
    table.column(
        "unserved",
        "A Python that the wheel's tags allow, and that imports no member of this name",
        |row| row.unserved_python(&row.at.subject.package().metadata),
    );
    table.done()
}

pub fn opened_member<'a>() -> Defined<'a> {
    let about = "Another member whose versioned name the file holds as a C string, if it can call `dlopen`.";
    let mut table = Definition::per_file("opened-member", about, |at| {
        let loader = &at.alone().loader;
        let names = at.file().library_names().dlopen_arguments().into_iter();
        let versioned = names.filter(|name| !name.ends_with(".so"));
        let members = versioned.filter_map(|name| Some((name, loader.anywhere(name)?.elf()?)));
        Vec::from_iter(members.filter(|(_, member)| *member != at.id))
    });
    table.mark(|row| Mark::new("string", row.0));
    table.column("name", "The string", |row| row.0);
    table.column("target", "The member", |row| row.at.path(row.1));
    table.column("entry", "The search path that would lead there", |row| {
        row.at.alone().loader.entry_for(row.at.id, row.0)
    });
    table.column("reachable", "A search path leads there, or it is loaded already", |row| {
        row.at.alone().loader.opens(row.at.id, row.0, row.1)
    });
    table.done()
}

struct BareName<'a> {
    stem: &'a str,
    library: &'static Library,
    path: &'a str,
    /// `None` for a Python member.
    file: Option<FileId>,
    /// Whether it comes before a versioned name. `None` without one.
    is_first: Option<bool>,
}

pub fn bare_name<'a>() -> Defined<'a> {
    let about = "The bare name of an NVIDIA library that a Python member gives to `ctypes`, or that a file \
                 which can call `dlopen` holds as a C string. A runtime, driver or stub has no rows.";
    let mut table = Definition::per_input("bare-name", about, bare_names);
    table.mark(|row| Mark {
        file: row.file,
        member: Some(row.path.into()),
        ..Mark::new("string", format!("{}.so", row.stem))
    });
    table.column("name", "The string", |row| format!("{}.so", row.stem));
    table.column("versioned", "The name that users have, where the input tells its toolkit", |row| match row
        .file
    {
        Some(file) => row.at.alone().versioned_name(file, row.stem),
        None => libraries::versioned_name(
            row.stem,
            row.at.files.first().and_then(|file| row.at.alone().toolkit(*file)),
        ),
    });
    table.column("path", "The member that holds it", |row| row.path);
    table.column("python", "That member is Python", |row| row.file.is_none());
    table.column("in-nvidia-library", "That member is itself one of NVIDIA's libraries", |row| {
        let soname = row.file.and_then(|file| row.at.set()[file].elf.soname.as_ref());
        soname.is_some_and(|soname| libraries::by_stem(stem_of(soname)).is_some())
    });
    table.column(
        "role",
        "Whether the library is the runtime, part of the driver, or another library",
        |row| row.library.role,
    );
    table.column("has-stub", "The toolkit has a link stub of this name", |row| row.library.stub);
    table.column(
        "first",
        "The bare name comes before the versioned name in the file; absent without a versioned name",
        |row| row.is_first,
    );
    table.done()
}

fn bare_names(at: FileContext<'_>) -> Vec<BareName<'_>> {
    let mut rows = Vec::new();
    for &id in at.files {
        let file = &at.set()[id];
        if file.cuda.identity.is_none() && file.elf.can_open_libraries() {
            rows.extend(bare_strings(id, file));
        }
    }
    for (path, stems) in &at.subject.distribution().bare_names {
        let facts = stems.iter().filter_map(|stem| Some((stem, libraries::by_stem(stem)?)));
        rows.extend(facts.map(|(stem, library)| BareName {
            stem,
            library,
            path,
            file: None,
            is_first: None,
        }));
    }
    rows
}

fn bare_strings(id: FileId, file: &File) -> impl Iterator<Item = BareName<'_>> {
    let strings = file.library_names().bare_nvidia().into_iter();
    let opened = strings.filter(|string| !file.elf.has_entry_for(&format!("{}.so", string.stem)));
    opened.filter_map(move |BareString { stem, is_first }| {
        let library = libraries::by_stem(stem)?;
        Some(BareName { stem, library, path: &file.path, file: Some(id), is_first })
    })
}
