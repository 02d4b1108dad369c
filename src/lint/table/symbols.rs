//! Tables about dynamic symbols.

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::engine::resolve::Transitive;
use crate::read::elf::Symbol;
use crate::read::model::texts;
use crate::read::scan::cuda::libraries::{self, Library};

pub fn symbol<'a>() -> Defined<'a> {
    let mut table = Definition::per_file("symbol", "A dynamic symbol.", |at| at.file().elf.symbols.all());
    table.mark(|row| mark(row));
    table.column("name", "Its name, mangled", |row| row.text());
    table.column("defined", "False for an import", |row| row.defined);
    table.column("exported", "Other files can find it by its plain name", |row| row.exported);
    table.column("weak", "It has weak binding", |row| row.weak);
    table.column("function", "It is a function", |row| row.function);
    table.column("size", "In bytes", |row| row.size);
    table.column("version", "Its symbol version", |row| row.at.file().elf.symbols.version_of(row));
    table.done()
}

fn mark(symbol: &Symbol) -> Mark {
    Mark::new(if symbol.defined { "defines" } else { "imports" }, symbol.text())
}

struct CudaSymbol<'a> {
    symbol: Symbol<'a>,
    library: &'static Library,
}

#[apply(choice)]
enum SymbolSource {
    Library,
    BundledFile,
    Unknown,
    Nothing,
}

pub fn cuda_symbol<'a>() -> Defined<'a> {
    let about = "A dynamic symbol in the API of one of NVIDIA's libraries, by its longest prefix.";
    let mut table = Definition::per_file("cuda-symbol", about, cuda_symbols);
    table.mark(|row| mark(&row.symbol));
    table.column("name", "Such as `cuMemAlloc_v2`", |row| row.symbol.text());
    table.column("function", "Such as `cuMemAlloc`", |row| {
        libraries::function_of(&row.symbol.text()).to_string()
    });
    table.column("library", "Such as `libcuda`", |row| row.library.stem.as_str());
    table.column("defined", "False for an import", |row| row.symbol.defined);
    table.column("exported", "Other files can find it by its plain name", |row| row.symbol.exported);
    table.column("weak", "It has weak binding", |row| row.symbol.weak);
    table.column("version", "Its symbol version", |row| row.at.file().elf.symbols.version_of(&row.symbol));
    let about = "For an import, what among the file's direct and indirect dependencies supplies it; \
                 `unknown` where an outside library might";
    table.column("source", about, |row| source(row.at, row));
    table.column(
        "partners",
        "The functions that release what it allocates, or allocate what it releases",
        |row| texts(libraries::partners_of(libraries::function_of(&row.symbol.text()))),
    );
    table.done()
}

fn cuda_symbols(at: FileContext<'_>) -> impl Iterator<Item = CudaSymbol<'_>> {
    at.file().cuda.api_symbols(&at.file().elf).map(|(symbol, library)| CudaSymbol { symbol, library })
}

/// The strong imports that nothing supplies, each with its library's stem.
pub fn unsupplied_cuda_imports(at: FileContext<'_>) -> impl Iterator<Item = (Symbol<'_>, &'static str)> {
    let is_unsupplied =
        move |each: &CudaSymbol| !each.symbol.weak && source(at, each) == Some(SymbolSource::Nothing);
    cuda_symbols(at).filter(is_unsupplied).map(|each| (each.symbol, each.library.stem.as_str()))
}

fn source(at: FileContext, row: &CudaSymbol) -> Option<SymbolSource> {
    if row.symbol.defined {
        return None;
    }
    if at.file().elf.symbols.version_of(&row.symbol).is_some() {
        return Some(SymbolSource::Library);
    }
    let brings = |what| at.alone().brings(at.id, what);
    let export = |is_nvidias| Transitive::CudaExport { name: row.symbol.name.into(), is_nvidias };
    Some(if brings(export(true)) {
        SymbolSource::Library
    } else if brings(export(false)) {
        SymbolSource::BundledFile
    } else if brings(Transitive::Stem(row.library.stem.as_str().into())) {
        SymbolSource::Library
    } else if brings(Transitive::Unknown) {
        SymbolSource::Unknown
    } else {
        SymbolSource::Nothing
    })
}
