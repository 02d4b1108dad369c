//! Tables about code that an input carries a copy of.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::engine::loader::system;
use crate::engine::provider::System;
use crate::engine::resolve::{Resolution, Transitive};
use crate::read::elf::Symbol;
use crate::read::model::{File, FileId};
use crate::support::{brief, file_name, folder_of, grouped, stem_of};

/// The compiler's runtimes are in part linked into every file, and the C library's names are replaced on
/// purpose.
const TOOLCHAIN_LIBRARIES: [&str; 5] = ["libstdc++", "libgcc_s", "libatomic", "librt", "libmvec"];
/// Red Hat's OpenSSL 1 tests itself as it loads, if the kernel is in FIPS mode.
const FIPS_MARKS: [&[u8]; 2] = [b"/proc/sys/crypto/fips_enabled", b"FATAL FIPS SELFTEST FAILURE"];

pub fn system_export<'a>() -> Defined<'a> {
    let about = "A library of the system that the file loads, and whose functions it also exports.";
    let mut table = Definition::per_input("system-export", about, system_exports);
    table.mark(|row| Mark { file: Some(row.0), ..Mark::new("", row.1) });
    table.column("library", "Such as `libz.so.1`", |row| row.1);
    table.column("names", "The functions", |row| row.2.clone());
    table.column("brief", "The shortest, and a count", |row| brief(row.2.iter().map(String::as_str)));
    table.done()
}

fn system_exports(at: FileContext<'_>) -> Vec<(FileId, &str, Vec<String>)> {
    let graph = at.alone();
    let from_system = graph
        .needs_of(at.files.iter().copied())
        .filter(|(_, need)| matches!(need.resolution, Resolution::System));
    let mut libraries = BTreeSet::from_iter(from_system.map(|(_, need)| need.name.as_str()));
    libraries.retain(|name| {
        system::has_known_symbols(name)
            && !system::is_always_loaded(name)
            && !TOOLCHAIN_LIBRARIES.contains(&stem_of(name))
    });
    let mut rows = Vec::new();
    for library in libraries {
        for &id in at.files.iter().filter(|&&id| graph.brings(id, Transitive::Stem(stem_of(library).into())))
        {
            let is_theirs = |symbol: &Symbol| {
                symbol.function
                    && !symbol.name.starts_with(b"_")
                    && System::of(&graph.loader, id).definers(symbol.name).any(|each| each == library)
            };
            let names =
                Vec::from_iter(at.set()[id].elf.symbols.exports().filter(is_theirs).map(|each| each.text()));
            if !names.is_empty() && graph.needs_of(graph.closure(id)).any(|(_, need)| need.name == library) {
                rows.push((id, library, names));
            }
        }
    }
    rows
}

pub fn openssl<'a>() -> Defined<'a> {
    let is_openssl = |file: &&File| stem_of(file.own_name()) == "libcrypto";
    let mut table =
        Definition::per_file("openssl", "A copy of OpenSSL's libcrypto. It has one row.", move |at| {
            Some(at.file()).filter(is_openssl)
        });
    table.column("tests-itself", "On a system in FIPS mode, it checks its own file as it loads", |row| {
        row.constants_among(&HashSet::from_iter(FIPS_MARKS)).len() == FIPS_MARKS.len()
    });
    table.column("has-hmac", "The file with the checksum for that lies beside it", |row| {
        let wanted = format!("{}/.{}.hmac", folder_of(&row.installed), file_name(&row.installed));
        row.at.subject.package().entries.iter().any(|entry| entry.installed == wanted.trim_start_matches('/'))
    });
    table.done()
}

pub fn shared_kernel<'a>() -> Defined<'a> {
    let about = "A file that exports weak kernels which another file of the input exports too.";
    let mut table = Definition::per_input("shared-kernel", about, shared_kernels);
    table.mark(|row| Mark { file: Some(row.0.0), ..Mark::new("", file_name(row.at.path(row.0.1))) });
    table.column("other", "The other file", |row| row.at.path(row.0.1));
    table.column("names", "The kernels, mangled", |row| row.1.clone());
    table.column("brief", "The shortest, demangled, and a count", |row| {
        brief(row.1.iter().map(String::as_str))
    });
    table.done()
}

/// nvcc registers a kernel by the name of its host function, so that name is also among the file's strings.
fn shared_kernels(at: FileContext) -> BTreeMap<(FileId, FileId), Vec<String>> {
    let (set, graph) = (at.set(), at.alone());
    let mut files = Vec::from_iter(at.files.iter().copied().filter(|&id| set[id].device_code().is_some()));
    if files.len() < 2 {
        return BTreeMap::new();
    }
    // The smaller file of a pair is the one that is read again.
    files.sort_by_key(|&id| set[id].size);
    let are_alternatives = |first: FileId, second: FileId| {
        set.other_builds(first).any(|build| build == second)
            || set[first].own_name() == set[second].own_name()
            || graph.toolkit(first) != graph.toolkit(second)
    };
    let (mut first_holders, mut shared) = (HashMap::<&[u8], FileId>::default(), Vec::new());
    for id in files {
        let mut is_alternative = HashMap::default();
        for symbol in set[id].elf.symbols.exports().filter(may_be_weak_kernel) {
            let first = *first_holders.entry(symbol.name).or_insert(id);
            if first != id && !*is_alternative.entry(first).or_insert_with(|| are_alternatives(first, id)) {
                shared.push((first, (id, symbol.name)));
            }
        }
    }
    let mut pairs = BTreeMap::<_, Vec<_>>::new();
    for (first, others) in grouped(shared) {
        let kernels = set[first].constants_among(&others.iter().map(|(_, name)| *name).collect());
        for (other, name) in others.into_iter().filter(|(_, name)| kernels.contains(name)) {
            pairs.entry((other, first)).or_default().push(Symbol::text_of(name));
        }
    }
    pairs
}

/// Only a template's instances are weak, and a kernel returns `void`, which is `v` after the template's
/// arguments.
fn may_be_weak_kernel(symbol: &Symbol) -> bool {
    let is_standard = [&b"_ZSt"[..], b"_ZNSt", b"_ZNK"].iter().any(|start| symbol.name.starts_with(start));
    symbol.weak && symbol.function && !is_standard && memchr::memmem::find(symbol.name, b"Ev").is_some()
}
