//! What goes wrong between libraries that all load: captured symbols, and two OpenMP runtimes.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::process::Process;
use crate::engine::neighbours::ResolvedEnv;
use crate::read::elf::Symbol;
use crate::read::model::{DistributionId, FileId, Set};
use crate::support::stem_of;

/// LLVM's and Intel's runtimes define this, and each aborts beside the other. libgomp does not.
const OPENMP_MARK: &str = "__kmpc_fork_call";
/// Only a library with libstdc++ linked into it defines these.
const CXX_RUNTIME_MARKS: [&str; 3] = [
    "__cxa_thread_atexit",
    "_ZNSt13random_device7_M_initERKSs",
    "_ZNSt13random_device7_M_initERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
];

/// What one import leaves in its process.
pub struct Loaded {
    pub module: String,
    pub distribution: DistributionId,
    /// Its own files whose symbols every later library sees.
    global: Vec<FileId>,
    /// Empty unless there are several, and its own files bring one.
    pub openmp_runtimes: Vec<FileId>,
    pub outside_imports: HashSet<Rc<str>>,
    /// The distributions of the files that it loads.
    pub owners: HashSet<DistributionId>,
}

/// Symbols of a library that an import loads globally, which take the place of others.
#[derive(Clone)]
pub struct Capture {
    pub module: String,
    pub library: FileId,
    /// The file that loses the most of its own symbols. `None` where the symbols are the C++ runtime's.
    pub victim: Option<FileId>,
    pub names: Vec<String>,
}

/// Empty unless there are several.
pub fn openmp_runtimes(set: &Set) -> Vec<FileId> {
    let all = Vec::from_iter(set.files().filter(|(_, file)| file.elf.exports(OPENMP_MARK)).map(|(id, _)| id));
    if all.len() > 1 { all } else { Vec::new() }
}

impl Loaded {
    pub fn of(
        process: &Process,
        module: &str,
        distribution: DistributionId,
        openmp_runtimes: &[FileId],
    ) -> Self {
        let (graph, set) = (process.context.graph, process.context.graph.set());
        let own = || set.files_of(distribution);
        let mut global = Vec::from_iter(own().filter(|file| process.global.contains(file)));
        if process.unknown_global_loaders.contains(&distribution) {
            // The path is not known, but there may be only one library that it can be.
            let roots =
                own().filter(|&file| graph.loader.is_root(file) && !set[file].elf.is_python_extension);
            if let [only] = Vec::from_iter(roots)[..] {
                global
                    .extend(graph.closure(only).into_iter().filter(|&file| set.owner(file) == distribution));
            }
        }
        let mut runtimes =
            Vec::from_iter(openmp_runtimes.iter().copied().filter(|file| process.loaded.contains(file)));
        let brings_one = |file: FileId| {
            process.loaded.contains(&file)
                && graph.libraries(file).chain([file]).any(|each| runtimes.contains(&each))
        };
        if runtimes.len() < 2 || !own().any(brings_one) {
            runtimes.clear();
        }
        let outside_imports = process.outside_imports.clone();
        let owners = process.loaded.iter().map(|&file| set.owner(file)).collect();
        Self {
            module: module.into(),
            distribution,
            global,
            openmp_runtimes: runtimes,
            outside_imports,
            owners,
        }
    }
}

/// The definitions that a file looks up itself, so that an earlier global definition wins.
fn interposable(set: &Set, file: FileId) -> impl Iterator<Item = Symbol<'_>> {
    // Other names that start with `_` are the linker's, type information, or the standard library's, which
    // are alike in every file that has them.
    let is_own = |name: &[u8]| match name.strip_prefix(b"_Z") {
        Some(mangled) => {
            let start = mangled.strip_prefix(b"NK").or(mangled.strip_prefix(b"N")).unwrap_or(mangled);
            start.first().is_some_and(u8::is_ascii_digit)
                && !start.starts_with(b"9__gnu_cxx")
                && !start.starts_with(b"10__cxxabi")
        }
        None => !name.starts_with(b"_"),
    };
    set[file]
        .elf
        .symbols
        .definitions()
        .filter(move |symbol| symbol.looked_up && symbol.visible && !symbol.weak && is_own(symbol.name))
}

fn cxx_runtime_symbols(set: &Set, file: FileId) -> Vec<String> {
    let is_runtime = stem_of(&set[file].path).contains("c++");
    CXX_RUNTIME_MARKS
        .into_iter()
        .filter(|mark| !is_runtime && set[file].elf.exports(mark))
        .map(Into::into)
        .collect()
}

/// False where no import of a lone wheel could capture a symbol, so that none need be planned.
pub fn may_capture(set: &Set, id: DistributionId) -> bool {
    set.files_of(id).any(|file| !cxx_runtime_symbols(set, file).is_empty())
}

/// The other distributions whose imports could take part in a capture with this one.
pub fn possible_capturers(set: &Set, id: DistributionId) -> BTreeSet<DistributionId> {
    let others = || set.files().filter(|(file, _)| set.owner(*file) != id);
    let mut ids = BTreeSet::new();
    if others().next().is_some() {
        let own = HashSet::from_iter(
            set.files_of(id)
                .flat_map(|file| interposable(set, file))
                .map(|symbol| (symbol.digest, symbol.name)),
        );
        let digests = HashSet::from_iter(own.iter().map(|(digest, _)| *digest));
        let is_own =
            |symbol: Symbol| digests.contains(&symbol.digest) && own.contains(&(symbol.digest, symbol.name));
        ids.extend(
            others()
                .filter(|(_, file)| !own.is_empty() && file.elf.symbols.exports().any(is_own))
                .map(|(file, _)| set.owner(file)),
        );
    }
    ids
}

/// One for each pair of distributions, and one for each that exports the C++ runtime.
pub fn captures(environment: &ResolvedEnv, imports: &[Loaded]) -> Vec<Capture> {
    let set = environment.set();
    let (mut all, mut exports, mut seen) = (Vec::new(), HashMap::<_, Vec<_>>::default(), HashSet::default());
    for (import, &library) in
        imports.iter().flat_map(|import| import.global.iter().map(move |file| (import, file)))
    {
        if seen.insert(library) {
            let names = cxx_runtime_symbols(set, library);
            all.extend((!names.is_empty()).then(|| Capture {
                module: import.module.clone(),
                library,
                victim: None,
                names,
            }));
            set[library]
                .elf
                .symbols
                .exports()
                .for_each(|symbol| exports.entry(symbol.digest).or_default().push((import, library, symbol)));
        }
    }
    if exports.is_empty() {
        return all;
    }
    let mut worst = BTreeMap::<_, Capture>::new();
    for (victim, file) in set
        .files()
        .filter(|(file, _)| !environment.is_system_file(*file) && environment.graph.loader.is_loaded(*file))
    {
        let mut by_library = BTreeMap::<_, (&Loaded, Vec<String>)>::new();
        for own in interposable(set, victim) {
            let version = file.elf.symbols.version_of(&own);
            let wins = |(_, library, symbol): &&(_, FileId, Symbol)| {
                symbol.name == own.name
                    && version.zip(set[*library].elf.symbols.version_of(symbol)).is_none_or(|(a, b)| a == b)
            };
            if let Some((import, library, _)) = exports.get(&own.digest).into_iter().flatten().find(wins) {
                by_library.entry(*library).or_insert((import, Vec::new())).1.push(own.text());
            }
        }
        for (library, (import, names)) in by_library {
            let pair = (set.owner(victim), import.distribution);
            // Another copy of one library stands in for it, and a dependent is built to come later.
            let is_meant = pair.0 == pair.1
                || stem_of(&file.path) == stem_of(&set[library].path)
                || environment.depends_on(pair.0, pair.1);
            if !is_meant && worst.get(&pair).is_none_or(|known| known.names.len() < names.len()) {
                worst.insert(
                    pair,
                    Capture { module: import.module.clone(), library, victim: Some(victim), names },
                );
            }
        }
    }
    all.extend(worst.into_values());
    all
}
