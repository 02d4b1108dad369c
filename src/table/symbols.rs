//! Tables about dynamic symbols.

use std::cell::LazyCell;
use std::collections::HashMap;

use memchr::memmem;

use super::{Mark, View};
use crate::elf::Symbol;
use crate::model::File;
use crate::model::FileId;
use crate::model::expect::RequiredSymbol;
use crate::scan::cuda::libraries::{self, Library};
use crate::supply::is_torch_symbol;

table! {
    SYMBOL = "symbol" per File, "A dynamic symbol.";
    for symbol in |view, index| view.file(index).elf.symbols.all();
    mark mark(&symbol);
    {
        "name": Text = symbol.text(), "Its name, mangled";
        "defined": Bool = symbol.defined, "False for an import";
        "exported": Bool = symbol.exported, "Other files can find it by its plain name";
        "weak": Bool = symbol.weak, "It has weak binding";
        "function": Bool = symbol.function, "It is a function";
        "size": Integer = symbol.size, "In bytes";
        "version": Text = view.file(index).elf.symbols.version_of(&symbol), "Its symbol version";
    }
}

table! {
    CUDA_SYMBOL = "cuda-symbol" per File, "A dynamic symbol in the API of one of NVIDIA's libraries, by its longest prefix.";
    for found in |view, index| cuda_symbols(view, index);
    mark mark(&found.symbol);
    {
        "name": Text = &found.name, "Such as `cuMemAlloc_v2`";
        "function": Text = libraries::function_of(&found.name), "Such as `cuMemAlloc`";
        "library": Text = found.library.stem.as_str(), "Such as `libcuda`";
        "defined": Bool = found.symbol.defined, "False for an import";
        "exported": Bool = found.symbol.exported, "Other files can find it by its plain name";
        "weak": Bool = found.symbol.weak, "It has weak binding";
        "version": Text = found.version, "Its symbol version";
        "source": Text["library", "bundled-file", "unknown", "nothing"] = found.source, "For an import, what among the file's direct and indirect dependencies supplies it; `unknown` where an outside library might";
        "partners": Texts = libraries::partners_of(libraries::function_of(&found.name)).iter().collect::<Vec<_>>(), "The functions that release what it allocates, or allocate what it releases";
    }
}

table! {
    TORCH_IMPORT = "torch-import" per File, "An import from libtorch's namespaces that involves `std::string`.";
    for (name, abi) in |view, index| view.file(index).elf.symbols.imports().filter_map(torch_string_import);
    mark Mark::new("import", &name);
    {
        "name": Text = &name, "Its name, demangled";
        "cxx11-abi": Integer = abi, "The `_GLIBCXX_USE_CXX11_ABI` that it was compiled with";
    }
}

table! {
    REQUIRED_SYMBOL = "required-symbol" per Input, "The result of each `--require-symbol`; with a glob, one for each file that matches.";
    for (required, file, (state, found_as)) in |view, _| {
        view.expect.require_symbol.iter().flat_map(|required| look_up(view, required))
    };
    mark Mark { file, ..Mark::new("symbol", found_as.as_ref().unwrap_or(&required.name)) };
    {
        "name": Text = &required.name, "The required name";
        "glob": Text = required.files.as_ref().map(|files| files.as_str()), "The files that must export it";
        "state": Text["exported", "mangled", "hidden", "imported", "absent", "no-file"] = state.name(), "The nearest thing to an export that was found";
        "found-as": Text = found_as.as_ref(), "The mangled name";
    }
}

fn mark(symbol: &Symbol) -> Mark {
    Mark::new(if symbol.defined { "defines" } else { "imports" }, symbol.text())
}

struct CudaSymbol<'a> {
    symbol: Symbol<'a>,
    name: String,
    library: &'static Library,
    version: Option<&'a str>,
    source: Option<&'static str>,
}

fn cuda_symbols<'a>(view: &'a View<'a>, index: FileId) -> impl Iterator<Item = CudaSymbol<'a>> {
    let File { elf, cuda, .. } = view.file(index);
    let dependencies = LazyCell::new(move || {
        let closure = view.links.closure(index);
        let exports = closure.files.iter().map(|&other| view.file(other)).flat_map(|file| {
            let api =
                file.cuda.api_symbols(&file.elf).map(|(symbol, _)| symbol).filter(|symbol| symbol.exported);
            api.map(|symbol| {
                (symbol.name, if file.cuda.identity.is_some() { "library" } else { "bundled-file" })
            })
        });
        (exports.collect::<HashMap<_, _>>(), closure)
    });
    cuda.api_symbols(elf).map(move |(symbol, library)| {
        let version = elf.symbols.version_of(&symbol);
        let source = (!symbol.defined).then(|| {
            if version.is_some() {
                return "library";
            }
            let (exports, closure) = &*dependencies;
            match exports.get(symbol.name) {
                Some(source) => source,
                None if closure.stems.contains(library.stem.as_str()) => "library",
                None if closure.is_open => "unknown",
                None => "nothing",
            }
        });
        CudaSymbol { symbol, name: symbol.text(), library, version, source }
    })
}

fn demangle(name: &[u8]) -> Option<String> {
    cpp_demangle::Symbol::new(name).ok()?.demangle().ok()
}

fn torch_string_import(symbol: Symbol) -> Option<(String, u32)> {
    if !is_torch_symbol(symbol.name) {
        return None;
    }
    let name = demangle(symbol.name).unwrap_or_else(|| symbol.text());
    let is_new = [&b"St7__cxx11"[..], b"B5cxx11"].iter().any(|tag| memmem::find(symbol.name, tag).is_some());
    let is_old = name.contains("std::basic_string<")
        || name.match_indices("std::string").any(|(at, found)| !name[at + found.len()..].starts_with('_'));
    (is_new || is_old).then(|| (name, is_new.into()))
}

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Exported,
    Mangled,
    Hidden,
    Imported,
    Absent,
    NoFile,
}

impl State {
    fn name(self) -> &'static str {
        ["exported", "mangled", "hidden", "imported", "absent", "no-file"][self as usize]
    }
}

type Lookup<'a> = (&'a RequiredSymbol, Option<FileId>, (State, Option<String>));

fn look_up<'a>(view: &View<'a>, required: &'a RequiredSymbol) -> Vec<Lookup<'a>> {
    let matches = |file: &File| required.files.as_ref().is_none_or(|files| files.matches_path(&file.path));
    let files = view
        .files
        .iter()
        .filter(|&&index| view.file(index).elf.kind.runs_on_host() && matches(view.file(index)));
    let results: Vec<_> =
        files.map(|&index| (required, Some(index), state_in(view.file(index), &required.name))).collect();
    match &required.files {
        Some(_) if results.is_empty() => vec![(required, None, (State::NoFile, None))],
        Some(_) => results,
        None => {
            let nearest = results.into_iter().filter(|(.., (state, _))| *state != State::Absent);
            vec![nearest.min_by_key(|(.., (state, _))| *state).unwrap_or((
                required,
                None,
                (State::Absent, None),
            ))]
        }
    }
}

fn state_in(file: &File, name: &str) -> (State, Option<String>) {
    let symbols = &file.elf.symbols;
    let is_named = |symbol: Symbol| symbol.name == name.as_bytes();
    if symbols.exports().any(is_named) {
        return (State::Exported, None);
    }
    let encoded = format!("{}{name}", name.len());
    let encoded = memmem::Finder::new(&encoded);
    let is_mangled = |symbol: &Symbol| {
        let function = encoded.find(symbol.name).and_then(|_| demangle(symbol.name));
        function.is_some_and(|text| {
            text.split('(').next().and_then(|path| path.rsplit("::").next()) == Some(name)
        })
    };
    match symbols.exports().find(is_mangled) {
        Some(symbol) => (State::Mangled, Some(symbol.text())),
        None if symbols.definitions().any(is_named)
            || file.elf.private_symbols.iter().any(|found| found == name) =>
        {
            (State::Hidden, None)
        }
        None if symbols.imports().any(is_named) => (State::Imported, None),
        None => (State::Absent, None),
    }
}
