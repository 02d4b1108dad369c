//! What a Python file says about libraries and imports anywhere in it, also in code that no import runs.

use std::collections::{BTreeSet, HashMap};

use memchr::memmem;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ModModule, Stmt};
use ruff_python_parser::Parsed;

use super::parse::{read_text, with_tree};
use crate::support::{ReadResult, Source};

const CTYPES_LOADERS: [&str; 3] = ["CDLL", "PyDLL", "LoadLibrary"];
const PATHFINDER: &str = "load_nvidia_dynamic_lib";

#[derive(Default)]
pub struct Script {
    pub mentions_rtld_global: bool,
    /// The stems of the libraries that it hands to ctypes as `libfoo.so`, and nowhere names with a version.
    pub bare_names: BTreeSet<String>,
    /// The stems of the libraries that the script names, if it calls one of ctypes' loaders.
    pub opened_stems: BTreeSet<String>,
    /// The script calls one of ctypes' loaders and mentions NVIDIA's folder, or uses `cuda.pathfinder`.
    pub preloads_nvidia: bool,
}

/// `None` for a script that does not mention loading libraries, or that is past a limit.
pub fn read_script(source: &dyn Source) -> ReadResult<Option<Script>> {
    let text = read_text(source);
    source.verify()?;
    let is_telling = |text: &String| {
        CTYPES_LOADERS
            .iter()
            .chain(&["RTLD_GLOBAL", PATHFINDER])
            .any(|word| memmem::find(text.as_bytes(), word.as_bytes()).is_some())
    };
    let script = |parsed: &Parsed<ModModule>| {
        let mut words = Words::default();
        words.visit_body(parsed.suite());
        words.script()
    };
    Ok(text.ok().filter(is_telling).and_then(|text| with_tree(&text, script).ok()))
}

#[derive(Default)]
struct Words<'a> {
    identifiers: BTreeSet<&'a str>,
    strings: BTreeSet<&'a str>,
    /// The first argument of each call of a loader of ctypes.
    opened: Vec<&'a Expr>,
    assigned: HashMap<&'a str, Vec<&'a Expr>>,
}

fn identifier(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(of) => Some(&of.attr),
        _ => None,
    }
}

impl<'a> Visitor<'a> for Words<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Expr(docstring) if docstring.value.is_literal_expr() => return,
            Stmt::Assign(of) => of
                .targets
                .iter()
                .filter_map(identifier)
                .for_each(|name| self.assigned.entry(name).or_default().push(&of.value)),
            Stmt::Import(of) => self.identifiers.extend(of.names.iter().map(|each| each.name.as_str())),
            Stmt::ImportFrom(of) => self.identifiers.extend(
                of.module.iter().chain(of.names.iter().map(|each| &each.name)).map(|name| name.as_str()),
            ),
            _ => {}
        }
        visitor::walk_stmt(self, stmt);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.identifiers.extend(identifier(expr));
        match expr {
            Expr::StringLiteral(literal) => self.strings.extend([literal.value.to_str()]),
            Expr::FString(string) => self
                .strings
                .extend(string.value.elements().filter_map(|each| Some(&*each.as_literal()?.value))),
            Expr::Call(call) if identifier(&call.func).is_some_and(|name| CTYPES_LOADERS.contains(&name)) => {
                self.opened.push(call.arguments.args.first().unwrap_or(expr));
            }
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }
}

impl Words<'_> {
    fn script(mut self) -> Script {
        let mentions =
            |word: &str| self.identifiers.iter().chain(&self.strings).any(|each| each.contains(word));
        let opens = !self.opened.is_empty();
        let (mentions_rtld_global, preloads_nvidia) =
            (mentions("RTLD_GLOBAL"), (opens && mentions("nvidia")) || mentions(PATHFINDER));
        let words = self
            .strings
            .iter()
            .filter(|_| opens)
            .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c)));
        let libraries = Vec::from_iter(words.filter_map(|word| word.split_once(".so")));
        let versioned = BTreeSet::from_iter(
            libraries.iter().filter(|(_, rest)| rest.starts_with('.')).map(|(stem, _)| *stem),
        );
        let values = self.opened.iter().flat_map(|&argument| {
            identifier(argument).and_then(|name| self.assigned.remove(name)).unwrap_or(vec![argument])
        });
        let bare =
            values.filter_map(|value| value.as_string_literal_expr()?.value.to_str().strip_suffix(".so"));
        Script {
            mentions_rtld_global,
            preloads_nvidia,
            bare_names: bare
                .filter(|stem| !stem.contains('/') && !versioned.contains(stem))
                .map(Into::into)
                .collect(),
            opened_stems: libraries.into_iter().map(|(stem, _)| stem.into()).collect(),
        }
    }
}

#[derive(Default)]
pub struct ImportStatements {
    pub top_level_modules: BTreeSet<String>,
    /// Each part of each name that is imported directly inside `try`.
    pub guarded_names: BTreeSet<String>,
}

pub fn import_statements(source: &dyn Source) -> ReadResult<ImportStatements> {
    let mut statements = ImportStatements::default();
    with_tree(&read_text(source)?, |parsed| statements.visit_body(parsed.suite()))?;
    Ok(statements)
}

impl ImportStatements {
    pub fn merged(mut self, other: Self) -> Self {
        self.top_level_modules.extend(other.top_level_modules);
        self.guarded_names.extend(other.guarded_names);
        self
    }
}

/// The module after `from`, and the names after `import`.
fn imported(stmt: &Stmt) -> Vec<&str> {
    let (module, names) = match stmt {
        Stmt::Import(of) => (None, &of.names[..]),
        Stmt::ImportFrom(of) => (of.module.as_ref(), &of.names[..]),
        _ => (None, &[][..]),
    };
    module.into_iter().chain(names.iter().map(|each| &each.name)).map(|name| name.as_str()).collect()
}

impl StatementVisitor<'_> for ImportStatements {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        let count = match stmt {
            Stmt::ImportFrom(of) => usize::from(of.level == 0),
            _ => usize::MAX,
        };
        let modules = imported(stmt).into_iter().take(count);
        self.top_level_modules
            .extend(modules.filter_map(|module| module.split('.').next()).map(String::from));
        if let Stmt::Try(of) = stmt {
            self.guarded_names
                .extend(of.body.iter().flat_map(imported).flat_map(|name| name.split('.')).map(String::from));
        }
        statement_visitor::walk_stmt(self, stmt);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(code: &str) -> ImportStatements {
        import_statements(&code.as_bytes().to_vec()).unwrap()
    }

    #[test]
    fn only_an_import_inside_try_is_guarded() {
        let code = "import a\ntry:\n  # fast\n  from . import _C\nexcept ImportError:\n  import b";
        assert_eq!(Vec::from_iter(statements(code).guarded_names), ["_C"]);
    }

    #[test]
    fn only_a_statement_imports_a_module() {
        let code = "import a.b as c, d\r\nif x: import e\ndef f():\n  from f.g import h, i\nfrom . import j\n\
                    # import k\n\"\"\"\nimport l\n\"\"\"\nprint('import m')";
        assert_eq!(Vec::from_iter(statements(code).top_level_modules), ["a", "d", "e", "f"]);
    }

    #[test]
    fn only_a_bare_name_that_reaches_ctypes_counts() {
        for (code, is_bare) in [
            ("ctypes.CDLL('libcuda.so')", true),
            ("cdll.LoadLibrary(\n    \"libcuda.so\",\n)", true),
            ("name = 'libcuda.so'\nCDLL(name, mode=2)", true),
            ("for name in ['libcuda.so.1']: CDLL(name)\nCDLL('libcuda.so')", false),
            ("CDLL('libcuda.so' + suffix)", false),
            ("# CDLL('libcuda.so')", false),
            ("'CDLL(\"libcuda.so\")'", false),
            ("print('libcuda.so'); CDLL(path)", false),
        ] {
            let script = read_script(&code.as_bytes().to_vec()).unwrap().unwrap();
            assert_eq!(script.bare_names.contains("libcuda"), is_bare, "{code}");
        }
    }
}
