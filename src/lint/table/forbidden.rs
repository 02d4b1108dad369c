//! The table of the exports that `--forbid-symbol` matches.

use cpp_demangle::DemangleOptions;
use memchr::memmem;

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::read::elf::Symbol;
use crate::support::{Pattern, brief};

struct ForbiddenExports<'a> {
    glob: &'a Pattern,
    names: Vec<String>,
}

pub fn forbidden_symbol<'a>() -> Defined<'a> {
    let about = "A glob of `--forbid-symbol` that matches some of the file's exports.";
    let mut table = Definition::per_file("forbidden-symbol", about, matches);
    table.table.follows_expectations = true;
    table.mark(|row| Mark::new("", row.glob.as_str()));
    table.column("glob", "The glob", |row| row.glob.as_str());
    table.column("names", "The exports, mangled", |row| row.names.clone());
    table.column("brief", "The shortest, demangled, and a count", |row| {
        brief(row.names.iter().map(String::as_str))
    });
    table.done()
}

fn matches(at: FileContext<'_>) -> Vec<ForbiddenExports<'_>> {
    let (exceptions, forbidden): (Vec<_>, Vec<_>) =
        at.expect.forbidden_symbols().partition(|each| each.is_exception);
    let mut rows = Vec::new();
    for glob in forbidden.into_iter().map(|each| &each.glob) {
        let namespace = memmem::Finder::new(namespace_of(glob).unwrap_or_default());
        let is_forbidden = |symbol: &Symbol| {
            let spellings = spellings(symbol);
            let is_matched_by = |glob: &Pattern| spellings.iter().any(|name| glob.matches(name));
            is_matched_by(glob) && !exceptions.iter().any(|each| is_matched_by(&each.glob))
        };
        let visible = at.file().elf.symbols.definitions().filter(|symbol| symbol.visible);
        let likely = visible.filter(|symbol| namespace.find(symbol.name).is_some());
        let names = Vec::from_iter(likely.filter(is_forbidden).map(|symbol| symbol.text()));
        if !names.is_empty() {
            rows.push(ForbiddenExports { glob, names });
        }
    }
    rows
}

/// A word that each matching name holds even when mangled, which spares demangling the others.
fn namespace_of(glob: &Pattern) -> Option<&str> {
    let (first, _) = glob.as_str().trim_start_matches('*').split_once("::")?;
    let is_word = first.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    // The mangled name abbreviates `std`.
    Some(first).filter(|_| is_word && !"std".ends_with(first))
}

/// The mangled name, the demangled one, and that without a return type or "vtable for" before it.
fn spellings(symbol: &Symbol) -> Vec<String> {
    let mut all = vec![symbol.text()];
    let Some(parsed) =
        symbol.name.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(symbol.name).ok()).flatten()
    else {
        return all;
    };
    all.extend(parsed.demangle());
    if let Ok(name) = parsed.demangle_with_options(&DemangleOptions::new().no_return_type().no_params()) {
        let in_braces = name.strip_prefix('{').and_then(|rest| Some(rest.split_once('(')?.1));
        let after_words = name.split_once(" for ").map(|(_, rest)| rest);
        all.push(in_braces.or(after_words).unwrap_or(&name).into());
    }
    all
}
