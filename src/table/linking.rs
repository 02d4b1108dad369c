//! Tables about what a file asks of the loader.

use super::{Mark, version_numbers};
use crate::loader::Libc;
use crate::loader::search_path::{self, PathKind};
use crate::scan::cuda::Identity;
use crate::scan::cuda::libraries::{self, Role};
use crate::support::choice::Choice;
use crate::support::library_name::LibraryName;
use crate::support::pattern::folder_of;

table! {
    SEARCH_PATH = "search-path" per File, "An entry of RPATH or RUNPATH.";
    for (folder, entry, line) in |view, index| {
        let entries = search_path::entries(&view.file(index).elf, view.links.loader.libc);
        let mut line = Mark::new("", "");
        entries.map(move |entry| {
            if entry.range.start == 0 {
                line = Mark::new(entry.tag.name(), entry.list);
            }
            (view.links.loader.folder_reached(index, entry.text()), entry, line.clone())
        })
    };
    mark {
        // An empty entry has no width, so a colon beside it is underlined.
        let colon = entry.range.start.saturating_sub(1);
        let culprit = if entry.range.is_empty() { colon..colon + 1 } else { entry.range.clone() };
        Mark { culprit, ..line }
    };
    {
        "tag": Text["RPATH", "RUNPATH"] = entry.tag.name(), "The tag that holds it";
        "entry": Text = entry.text(), "The entry as written";
        "kind": Text["absolute", "origin", "relative", "empty"] = entry.kind.name(), "What it starts from; `relative` and `empty` start from the working directory";
        "searched": Bool = entry.searched, "False where the loader passes over it, as it does RPATH beside RUNPATH";
        "inside": Bool = folder.is_some(), "It leads to a folder of the input";
        "holds-stub": Bool = view.links.set().files().any(|(_, file)| file.cuda.identity == Some(Identity::Stub) && Some(folder_of(&file.installed)) == folder), "That folder holds one of NVIDIA's stubs";
    }
}

table! {
    NEEDED = "needed" per File, "A library that the file needs, and what the name reaches once installed.";
    for (need, name) in |view, index| view.links.needs[index].iter().map(|need| (need, LibraryName::parse(&need.name)));
    mark Mark::new(need.tag.name(), &need.name);
    {
        "tag": Text["NEEDED", "FILTER"] = need.tag.name(), "The tag that holds it";
        "name": Text = &need.name, "The name as written";
        "kind": Text["name", "absolute", "origin", "relative"] = kind_of(&need.name, view.links.loader.libc), "A plain name, or what its path starts from";
        "stem": Text = name.stem, "The file name without `.so`, version or vendoring hash";
        "version": Text = Some(name.version).filter(|version| !version.is_empty()), "What follows `.so.`";
        "role": Text["runtime", "driver", "library"] = libraries::role_of(&name).map(Role::name), "What the name stands for, if it is NVIDIA's";
        "toolkit-majors": Integers = libraries::toolkits_of(&name), "The CUDA toolkits that ship this name; empty if it says nothing";
        "reach": Text["bundled", "system", "driver", "dependency", "external", "unreachable", "not-a-library", "unreadable", "unexplained"] = need.reach.kind().name(), "What supplies it";
        "detail": Text = need.reach.detail(), "How it was found, which dependency supplies it, or what is there instead";
        "target": Text = need.reach.target(view.links.set()), "The member that it reaches, or fails to";
        "target-nvidia": Text["runtime", "driver", "stub"] = need.reach.bundled().and_then(|target| view.file(target).cuda.identity).map(Identity::name), "Which of NVIDIA's files that member is";
    }
}

table! {
    VERSION_NEED = "version-need" per File, "A symbol version that the file needs from a library.";
    for (need, (family, number), symbols) in |view, index| {
        let elf = &view.file(index).elf;
        let mut symbols = std::collections::HashMap::<_, Vec<_>>::new();
        elf.symbols.imports().for_each(|symbol| symbols.entry(symbol.version_index).or_default().push(symbol.text()));
        elf.version_needs.iter().map(move |need| (need, split_version(&need.version), symbols.remove(&need.index)))
    };
    mark Mark::new("version", &need.version);
    {
        "library": Text = &need.library, "The library that must define it";
        "version": Text = &need.version, "Such as `GLIBC_2.28`";
        "family": Text = family, "Such as `GLIBC`";
        "number": Version = number, "Such as `2.28`";
        "weak": Bool = need.weak, "The loader goes on without it";
        "symbols": Texts = symbols.unwrap_or_default(), "The imports that carry it";
    }
}

fn kind_of(name: &str, libc: Libc) -> &'static str {
    match PathKind::of(name, libc) {
        _ if !name.contains('/') => "name",
        // musl expands nothing in DT_NEEDED.
        PathKind::Origin if libc == Libc::Musl => PathKind::Relative.name(),
        kind => kind.name(),
    }
}

fn split_version(version: &str) -> (&str, Option<&str>) {
    match version.rsplit_once('_') {
        // Packed relocations ask for this marker, which has no number of its own.
        _ if version == "GLIBC_ABI_DT_RELR" => ("GLIBC", Some("2.36")),
        Some((family, number)) if version_numbers(number).is_some() => (family, Some(number)),
        _ => (version, None),
    }
}
