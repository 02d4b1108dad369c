//! The top-level modules that a Python file imports anywhere, also in code that no import runs.

use std::collections::BTreeSet;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};

use super::parse::{read_text, with_tree};
use crate::support::{ReadResult, Source};

#[derive(Default)]
struct Modules(BTreeSet<String>);

pub fn imported_modules(source: &dyn Source) -> ReadResult<BTreeSet<String>> {
    let mut modules = Modules::default();
    with_tree(&read_text(source)?, |parsed| modules.visit_body(parsed.suite()))?;
    Ok(modules.0)
}

impl StatementVisitor<'_> for Modules {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        let names = match stmt {
            Stmt::Import(of) => Vec::from_iter(of.names.iter().map(|each| &each.name)),
            Stmt::ImportFrom(of) if of.level == 0 => Vec::from_iter(&of.module),
            _ => Vec::new(),
        };
        self.0.extend(names.into_iter().filter_map(|name| name.split('.').next()).map(String::from));
        statement_visitor::walk_stmt(self, stmt);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_statement_imports_a_module() {
        let code = "import a.b as c, d\r\nif x: import e\ndef f():\n  from f.g import h, i\nfrom . import j\n\
                    # import k\n\"\"\"\nimport l\n\"\"\"\nprint('import m')";
        assert_eq!(
            Vec::from_iter(imported_modules(&code.as_bytes().to_vec()).unwrap()),
            ["a", "d", "e", "f"]
        );
    }
}
