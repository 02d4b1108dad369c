//! Tables about what a file asks of the loader.

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::engine::loader::Libc;
use crate::engine::loader::search_path::{self, PathKind, SearchEntry};
use crate::engine::provider::{Answer, extra_with};
use crate::engine::resolve::vendored::framework_name;
use crate::engine::resolve::{Need, Resolution};
use crate::read::elf::VersionNeed;
use crate::read::model::{Dotted, File, split_version};
use crate::read::scan::Vendor;
use crate::read::scan::cuda::{Identity, libraries};
use crate::support::{Choice, LibraryName, file_name, stem_of};

#[apply(choice)]
enum NameKind {
    Name,
    Absolute,
    Origin,
    Relative,
}

struct MarkedEntry<'a> {
    entry: SearchEntry<'a>,
    line: Mark,
}

pub fn search_path<'a>() -> Defined<'a> {
    let mut table = Definition::per_file("search-path", "An entry of RPATH or RUNPATH.", marked_entries);
    table.mark(|row| {
        // An empty entry has no width, so a colon beside it is underlined.
        let (range, colon) = (row.entry.range.clone(), row.entry.range.start.saturating_sub(1));
        Mark { culprit: if range.is_empty() { colon..colon + 1 } else { range }, ..row.line.clone() }
    });
    table.column("tag", "The tag that holds it", |row| row.entry.tag);
    table.column("entry", "The entry as written", |row| row.entry.text());
    let about = "What the entry is relative to; `relative` and `empty` start from the working directory";
    table.column("kind", about, |row| row.entry.kind);
    let about = "False where the loader passes over it, as it does RPATH beside RUNPATH";
    table.column("searched", about, |row| row.entry.searched);
    table.column("inside", "The entry leads to a folder of the input", |row| {
        row.at.alone().loader.folder_reached(row.at.id, row.entry.text()).is_some()
    });
    table.column("holds-stub", "That folder holds one of NVIDIA's stubs", |row| {
        let loader = &row.at.alone().loader;
        let folder = loader.folder_reached(row.at.id, row.entry.text());
        let mut stubs = loader.set.files().filter(|(_, file)| file.cuda.identity == Some(Identity::Stub));
        stubs.any(|(_, stub)| Some(stub.folder()) == folder)
    });
    table.done()
}

fn marked_entries(at: FileContext<'_>) -> Vec<MarkedEntry<'_>> {
    let (mut entries, mut line) = (Vec::new(), Mark::new("", ""));
    for entry in search_path::entries(&at.file().elf, at.alone().loader.libc) {
        if entry.range.start == 0 {
            line = Mark::new(entry.tag.name(), entry.list);
        }
        entries.push(MarkedEntry { entry, line: line.clone() });
    }
    entries
}

pub fn needed<'a>() -> Defined<'a> {
    let about = "A library that the file needs, and what the name reaches once installed.";
    let mut table = Definition::per_file("needed", about, |at| &at.alone().needs[at.id]);
    table.mark(|row| Mark::new(row.tag.name(), &row.name));
    table.column("tag", "The tag that holds it", |row| row.tag);
    table.column("name", "The name as written", |row| row.name.as_str());
    table.column("kind", "A plain name, or what its path starts from", |row| {
        kind_of(&row.name, row.at.alone().loader.libc)
    });
    table.column("stem", "The file name without `.so`, version or vendoring hash", |row| stem_of(&row.name));
    table.column("version", "What follows `.so.`", |row| {
        Some(LibraryName::parse(&row.name).version).filter(|version| !version.is_empty())
    });
    table
        .column("vendor", "The GPU vendor whose library it is", |row| Vendor::of_library(stem_of(&row.name)));
    table.column(
        "role",
        "For a library of NVIDIA's, whether it is the runtime, part of the driver, or another library",
        |row| libraries::role_of(&row.name),
    );
    table.column(
        "toolkit-majors",
        "The CUDA toolkits that ship this name; empty if it says nothing",
        |row| libraries::toolkits_of(&row.name),
    );
    table.column("reach", "What provides the library when the input is installed alone", |row| {
        row.resolution.kind()
    });
    let about = "How it was found, which dependency supplies it, or what is there instead";
    table.column("detail", about, |row| row.resolution.detail());
    table.column(
        "target",
        "The member that the name resolves to, or that has the name where no search path leads",
        |row| row.resolution.target(row.at.set()),
    );
    table.column("target-nvidia", "Whether `target` is NVIDIA's runtime, driver or a link stub", |row| {
        row.at.set()[row.resolution.bundled()?].cuda.identity
    });
    table.column("entry", "The search path that would lead to the one member of that name", |row| {
        row.at.alone().loader.entry_for(row.at.id, &row.name)
    });
    let about = "For an `unreachable` library, the import loads it first";
    table.column("loaded-first", about, |row| {
        let is_unreachable = matches!(row.resolution, Resolution::Unreachable(_));
        is_unreachable.then(|| row.at.imports().earlier_load(row.at.id, &row.name) == Some(Answer::Yes))
    });
    table.column("stops-import", "For an `unreachable` library, an import fails for want of it", |row| {
        let is_unreachable = matches!(row.resolution, Resolution::Unreachable(_));
        is_unreachable.then(|| row.at.imports().stops_import(row.at.id, Some(&row.name)))
    });
    let about = "The name without a folder, and for a library of NVIDIA's with its version; absent if \
            equal to `name`";
    table.column("proper-name", about, |row| proper_name(row.at, row).filter(|name| *name != row.name));
    table.column("package", "NVIDIA's wheel that has it, such as `nvidia-cufft-cu12`", |row| {
        Some(row.at.alone().nvidia_wheel(row.at.id, &row.name)?.0)
    });
    let about = "It is of another CUDA than `--cuda-major`, or without that, than the file's kernels";
    table.column("other-toolkit", about, |row| {
        row.at.alone().is_of_other_toolkit(
            row.at.id,
            &row.name,
            row.at.expect.cuda_major.map(|each| each.major),
        )
    });
    table.column("extra", "An extra of the wheel that installs the library", |row| {
        extra_with(&row.at.subject.package().metadata, &row.name)
    });
    let about = "It is `external` only because `elfcheck auditwheel` was told to exclude it";
    table.column("only-excluded", about, |row| {
        matches!(row.resolution, Resolution::External)
            && row.at.context.is_only_excluded.is_some_and(|is_so| is_so(&row.at.file().path, &row.name))
    });
    table.column("framework", "The package whose core library it is, such as `torch`", |row| {
        framework_name(&row.name)
    });
    table.column(
        "any-version",
        "A glob that matches the name with any version, without a vendoring hash",
        |row| LibraryName::parse(&row.name).any_version(),
    );
    table.column(
        "neighbour",
        "The neighbour that has the library, or another version of the library",
        |row| Some(row.at.label(row.at.context.installed?.answer_to(row.at.id, &row.name)?)),
    );
    table.done()
}

fn proper_name(at: FileContext, need: &Need) -> Option<String> {
    let (graph, plain, library) = (at.alone(), file_name(&need.name), LibraryName::parse(&need.name));
    let held = graph.loader.anywhere(plain).and_then(|node| node.elf());
    let is_real = held.is_some_and(|file| graph.set()[file].cuda.identity != Some(Identity::Stub));
    match libraries::by_stem(library.stem) {
        Some(_) if !is_real && (library.version.is_empty() || library.hashed) => {
            graph.versioned_name(at.id, library.stem)
        }
        _ => Some(plain.into()).filter(|_| !plain.is_empty()),
    }
}

pub fn scope<'a>() -> Defined<'a> {
    let about = "For a root, each file that loading it maps, in the loader's order. The root comes first.";
    let mut table = Definition::per_file("scope", about, |at| at.alone().loader.scope(at.id));
    table.column("path", "The file", |row| row.at.path(row.file));
    table.column(
        "outside",
        "The libraries that the file needs and, under this root, does not get from the input",
        |row| {
            let needs = row.at.alone().needs[row.file].iter().zip(row.found.iter());
            Vec::from_iter(
                needs.filter(|(_, found)| found.library().is_none()).map(|(need, _)| need.name.as_str()),
            )
        },
    );
    table.done()
}

pub fn version_need<'a>() -> Defined<'a> {
    let about = "A symbol version that the file needs from a library.";
    let mut table = Definition::per_file("version-need", about, |at| &at.file().elf.version_needs);
    table.mark(|row| Mark::new("version", &row.version));
    table.column("library", "The library that must define it", |row| row.library.as_str());
    table.column("version", "Such as `GLIBC_2.28`", |row| row.version.as_str());
    table.column("family", "Such as `GLIBC`", |row| split_version(&row.version).0);
    table.column("number", "Such as `2.28`", |row| Some(Dotted(split_version(&row.version).1?.into())));
    table.column("weak", "The loader goes on without it", |row| row.weak);
    table.column("symbols", "The imports that carry it", |row| imports_with_version(row.at.file(), row));
    table.done()
}

pub fn imports_with_version(file: &File, need: &VersionNeed) -> Vec<String> {
    let imports_with_version = file.elf.symbols.imports().filter(|symbol| symbol.version_index == need.index);
    imports_with_version.map(|symbol| symbol.text()).collect()
}

fn kind_of(name: &str, libc: Libc) -> NameKind {
    match PathKind::of(name, libc) {
        _ if !name.contains('/') => NameKind::Name,
        PathKind::Absolute => NameKind::Absolute,
        // musl expands nothing in DT_NEEDED.
        PathKind::Origin if libc == Libc::Glibc => NameKind::Origin,
        _ => NameKind::Relative,
    }
}
