//! Reduces ruff's statements to those of `syntax`. Of a class, only the imports are kept.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{self as ast, ExceptHandler, Expr, ModModule, Stmt};
use ruff_python_parser::Parsed;
use ruff_text_size::{Ranged, TextRange};

use super::expressions::Reducer;
use super::outline::outline;
use super::parse::{read_text, with_tree};
use super::syntax::{Block, Call, Expression, Function, Handler, ModuleSyntax, Name, Statement};
use super::words::{holds_any, namespacing};
use crate::support::{ReadResult, Source};

/// `is_whole` is false for a file that may be cut short, all of whose syntax must then be valid.
pub fn read_module(source: &dyn Source, is_whole: bool) -> ReadResult<ModuleSyntax> {
    let text = read_text(source)?;
    let read = |text: &str| with_tree(text, |parsed| reduce(text, parsed))?;
    // The outline goes by lines. Where that splits a statement, it is no longer valid.
    let outline = outline(&text);
    let module = is_whole.then(|| read(&outline).ok()).flatten().map_or_else(|| read(&text), Ok)?;
    Ok(ModuleSyntax {
        may_hook_imports: holds_any(&text, &["sys.path", "meta_path", "sys.modules", "addsitedir"]),
        namespacing: namespacing(&text, &outline),
        ..module
    })
}

fn reduce(text: &str, parsed: &Parsed<ModModule>) -> ReadResult<ModuleSyntax> {
    if let Some(error) = parsed.errors().first() {
        let before = text.as_bytes().iter().take(error.location.start().to_usize());
        bail!(
            Corrupt,
            "line {} is not valid Python: {}",
            before.filter(|byte| **byte == b'\n').count() + 1,
            error.error
        );
    }
    let mut globals = Globals(Vec::new());
    globals.visit_body(parsed.suite());
    globals.0.sort();
    Ok(ModuleSyntax {
        body: Reducer::new(text).block(parsed.suite()),
        globals: globals.0,
        ..ModuleSyntax::default()
    })
}

struct Globals(Vec<Name>);

impl StatementVisitor<'_> for Globals {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        if let Stmt::Global(ast::StmtGlobal { names, .. }) | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) =
            stmt
        {
            self.0.extend(names.iter().map(|name| name.id.clone()));
        }
        walk_stmt(self, stmt);
    }
}

fn evaluate(expression: Expression) -> Statement {
    Statement::Assign([].into(), expression)
}

fn bind(name: &ast::Identifier, value: Expression) -> Statement {
    Statement::Assign([name.id.clone()].into(), value)
}

/// Holds the value that is being unpacked. No Python code can have this name.
const UNPACKED: Name = Name::new_static("(unpacked)");

/// The names of a target such as `a, b`.
fn plain_names(target: &Expr) -> Option<Vec<Name>> {
    target.as_tuple_expr()?.iter().map(|item| Some(item.as_name_expr()?.id.clone())).collect()
}

fn unpack(target: &Expr) -> impl Iterator<Item = Statement> {
    plain_names(target).into_iter().flatten().zip(0..).map(|(name, index)| {
        let item = Expression::Index([Expression::Name(UNPACKED), Expression::Integer(index)].into());
        Statement::Assign([name].into(), item)
    })
}

/// The last name of `a.b` or `a.b(…)`.
fn last_name(expr: &Expr) -> &str {
    match expr {
        Expr::Name(name) => &name.id,
        Expr::Attribute(of) => &of.attr,
        Expr::Call(call) => last_name(&call.func),
        _ => "",
    }
}

impl Reducer<'_> {
    fn block(&self, body: &[Stmt]) -> Block {
        let mut block = Vec::new();
        body.iter().for_each(|stmt| self.statement(stmt, &mut block));
        block.into()
    }

    fn statement(&self, stmt: &Stmt, block: &mut Vec<Statement>) {
        match stmt {
            Stmt::Import(import) if !import.is_lazy => {
                block.extend(import.names.iter().map(|each| Statement::Import {
                    module: each.name.id.clone(),
                    alias: each.asname.as_ref().map(|alias| alias.id.clone()),
                }))
            }
            Stmt::ImportFrom(import) if !import.is_lazy => {
                let names = |each: &ast::Alias| {
                    (each.name.id.clone(), each.asname.as_ref().unwrap_or(&each.name).id.clone())
                };
                block.push(Statement::ImportFrom {
                    module: import.module.as_ref().map(|module| module.id.clone()).unwrap_or_default(),
                    level: import.level,
                    names: import.names.iter().map(names).collect(),
                });
            }
            Stmt::Import(ast::StmtImport { names, .. })
            | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
                let bound = names.iter().map(|each| each.asname.as_ref().unwrap_or(&each.name));
                block.extend(bound.map(|name| bind(name, Expression::Unknown)));
            }
            Stmt::TypeAlias(of) => self.assign([&*of.name], Expression::Unknown, block),
            Stmt::Expr(of) if !of.value.is_literal_expr() => block.push(evaluate(self.expression(&of.value))),
            Stmt::Assign(of) => self.assign(&of.targets, self.expression(&of.value), block),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign([&**target], self.expression(value), block);
            }
            Stmt::AugAssign(of) => self.assign([&*of.target], self.unknown(of.value.range()), block),
            Stmt::Delete(of) => self.assign(&of.targets, Expression::Unknown, block),
            Stmt::FunctionDef(function) => block.push(bind(&function.name, self.function(function))),
            Stmt::ClassDef(class) => {
                block.extend(self.imports_of_class(class).map(evaluate));
                block.push(bind(&class.name, self.unfollowed(class.range)));
            }
            Stmt::If(of) => block.push(self.arms(of)),
            Stmt::Match(of) => {
                let arms = of.cases.iter().map(|case| (Expression::Unknown, self.block(&case.body)));
                block.push(Statement::If(arms.collect()));
            }
            Stmt::Try(of) => {
                block.push(self.attempt(of));
                block.extend(self.block(&of.finalbody));
            }
            Stmt::With(of) => {
                self.assign(
                    of.items.iter().filter_map(|item| item.optional_vars.as_deref()),
                    Expression::Unknown,
                    block,
                );
                let manager = match &of.items[..] {
                    [only] => self.expression(&only.context_expr),
                    _ => Expression::Unknown,
                };
                block.push(Statement::With(manager, self.block(&of.body)));
            }
            Stmt::For(of) => {
                self.assign([&*of.target], Expression::Unknown, block);
                block.push(Statement::Loop {
                    target: of.target.as_name_expr().map_or(UNPACKED, |name| name.id.clone()),
                    items: self.expression(&of.iter),
                    body: unpack(&of.target).chain(self.block(&of.body)).collect(),
                    orelse: self.block(&of.orelse),
                });
            }
            Stmt::While(of) => block.push(Statement::Loop {
                target: Name::default(),
                items: Expression::Unknown,
                body: self.block(&of.body),
                orelse: self.block(&of.orelse),
            }),
            Stmt::Return(of) => block.push(Statement::Return(
                of.value.as_ref().map_or(Expression::None, |value| self.expression(value)),
            )),
            Stmt::Raise(of) => block.push(Statement::Raise(
                of.exc
                    .as_deref()
                    .map(|raised| self.expression(raised.as_call_expr().map_or(raised, |call| &call.func))),
            )),
            Stmt::Break(_) => block.push(Statement::Break),
            Stmt::Continue(_) => block.push(Statement::Continue),
            _ => {}
        }
    }

    fn assign<'e>(
        &self,
        targets: impl IntoIterator<Item = &'e Expr>,
        value: Expression,
        block: &mut Vec<Statement>,
    ) {
        let (names, others): (Vec<_>, Vec<_>) = targets.into_iter().partition(|target| target.is_name_expr());
        let names = names.into_iter().filter_map(Expr::as_name_expr).map(|name| name.id.clone());
        let is_unpacked = matches!(&others[..], [only] if plain_names(only).is_some());
        block.push(Statement::Assign(names.chain(is_unpacked.then_some(UNPACKED)).collect(), value));
        for target in others {
            match target {
                _ if is_unpacked => block.extend(unpack(target)),
                Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                    self.assign(elts, Expression::Unknown, block)
                }
                Expr::Starred(of) => self.assign([&*of.value], Expression::Unknown, block),
                _ => block.extend(self.store(target).map(evaluate)),
            }
        }
    }

    fn arms(&self, of: &ast::StmtIf) -> Statement {
        let later = of.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        let arm = |(test, body): (Option<&Expr>, &ast::Suite)| match test {
            Some(test) if last_name(test) == "TYPE_CHECKING" => None,
            _ => Some((test.map_or(Expression::Bool(true), |test| self.expression(test)), self.block(body))),
        };
        Statement::If([(Some(&*of.test), &of.body)].into_iter().chain(later).filter_map(arm).collect())
    }

    fn attempt(&self, of: &ast::StmtTry) -> Statement {
        let handlers = of.handlers.iter().map(|ExceptHandler::ExceptHandler(handler)| handler);
        if let ([Stmt::Expr(only)], Some(first)) = (&of.body[..], handlers.clone().next())
            && let Expr::Name(name) = &*only.value
            && first.type_.as_deref().map(last_name) == Some("NameError")
        {
            let unbound = (Expression::IsUnbound(name.id.clone()), self.block(&first.body));
            return Statement::If([unbound, (Expression::Bool(true), self.block(&of.orelse))].into());
        }
        let handler = |each: &ast::ExceptHandlerExceptHandler| Handler {
            classes: each.type_.as_deref().map(|classes| self.expression(classes)),
            body: each
                .name
                .iter()
                .map(|name| bind(name, Expression::Unknown))
                .chain(self.block(&each.body))
                .collect(),
        };
        Statement::Try {
            body: self.block(&of.body),
            handlers: handlers.map(handler).collect(),
            orelse: self.block(&of.orelse),
        }
    }

    /// As a call, since the names stay in the class.
    fn imports_of_class(&self, class: &ast::StmtClassDef) -> Option<Expression> {
        let mut body = Vec::new();
        for stmt in class.body.iter().filter(|stmt| stmt.is_import_stmt() || stmt.is_import_from_stmt()) {
            self.statement(stmt, &mut body);
        }
        if body.is_empty() {
            return None;
        }
        let function = Function { parameters: [].into(), positional: 0, rest: None, body: body.into() };
        Some(Call::of(Expression::Function(class.name.id.clone(), function.into()), []))
    }

    fn unfollowed(&self, range: TextRange) -> Expression {
        if self.calls_loader(range) { Expression::UnknownLoader } else { Expression::Unknown }
    }

    /// A call of a generator or a coroutine runs none of its code, and a decorator can change what a call
    /// does.
    fn function(&self, function: &ast::StmtFunctionDef) -> Expression {
        const LONGEST: usize = 32 << 10;
        let code = &self.text[function.range];
        let is_cache = |each: &ast::Decorator| matches!(last_name(&each.expression), "cache" | "lru_cache");
        if code.len() > LONGEST
            || function.is_async
            || code.contains("yield")
            || !function.decorator_list.iter().all(is_cache)
        {
            return self.unfollowed(function.range);
        }
        let all = &function.parameters;
        let named = all.iter_non_variadic_params().map(|each| {
            let default = each.default().filter(|value| value.is_literal_expr());
            (each.name().id.clone(), default.map_or(Expression::Unknown, |value| self.expression(value)))
        });
        let variadic =
            all.vararg.iter().chain(&all.kwarg).map(|each| (each.name.id.clone(), Expression::Unknown));
        let reduced = Function {
            parameters: named.chain(variadic).collect(),
            positional: all.posonlyargs.len() + all.args.len(),
            rest: all.vararg.as_ref().map(|each| each.name.id.clone()),
            body: self.block(&function.body),
        };
        Expression::Function(function.name.id.clone(), reduced.into())
    }
}
