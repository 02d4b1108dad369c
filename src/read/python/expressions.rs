//! Reduces ruff's expressions to those of `syntax`.

use memchr::memmem;
use ruff_python_ast::{self as ast, BoolOp, Expr, FStringPart, InterpolatedStringElement, Operator, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use super::parse::LOADER_CALLS;
use super::syntax::{Call, Expression, Name};

/// Conditions and paths are small. What is deeper or longer than these is unknown.
const DEEPEST: usize = 16;
const MOST_ITEMS: usize = 64;
const LONGEST_TEXT: usize = 256;

/// One module's source.
pub struct Reducer<'a> {
    pub text: &'a str,
    /// The offset of each call of a loader, in order.
    pub loader_calls: Vec<usize>,
}

impl<'a> Reducer<'a> {
    pub fn new(text: &'a str) -> Self {
        let calls = |name: &'static str| {
            let is_call = move |at: &usize| text.as_bytes().get(at + name.len()) == Some(&b'(');
            memmem::find_iter(text.as_bytes(), name).filter(is_call)
        };
        let mut loader_calls = Vec::from_iter(LOADER_CALLS.into_iter().flat_map(calls));
        loader_calls.sort_unstable();
        Self { text, loader_calls }
    }

    pub fn calls_loader(&self, range: TextRange) -> bool {
        let first = self.loader_calls.partition_point(|at| *at < range.start().to_usize());
        self.loader_calls.get(first).is_some_and(|at| *at < range.end().to_usize())
    }

    pub fn unknown(&self, range: TextRange) -> Expression {
        if self.calls_loader(range) { Expression::UnknownLoad } else { Expression::Unknown }
    }

    pub fn expression(&self, expr: &Expr) -> Expression {
        self.nested(expr, 0)
    }

    fn nested(&self, expr: &Expr, depth: usize) -> Expression {
        let one = |inner: &Expr| self.nested(inner, depth + 1);
        let pair = |a: &Expr, b: &Expr| Box::new([one(a), one(b)]);
        let all = |items: &[Expr]| items.iter().map(one).collect();
        match expr {
            _ if depth > DEEPEST => self.unknown(expr.range()),
            Expr::NoneLiteral(_) => Expression::None,
            Expr::BooleanLiteral(literal) => Expression::Bool(literal.value),
            Expr::NumberLiteral(ast::ExprNumberLiteral { value: ast::Number::Int(number), .. }) => {
                number.as_i64().map_or(Expression::Unknown, Expression::Integer)
            }
            Expr::StringLiteral(literal) if literal.value.len() <= LONGEST_TEXT => {
                Expression::Text(literal.value.to_str().into())
            }
            Expr::FString(string) => {
                Expression::Join(string.value.iter().flat_map(|part| pieces(part, &one)).collect())
            }
            Expr::Name(name) => Expression::Name(name.id.clone()),
            Expr::Starred(of) => Expression::Starred(one(&of.value).into()),
            Expr::Attribute(of) => Expression::Attribute(one(&of.value).into(), of.attr.id.clone()),
            Expr::Call(call) => {
                let ast::Arguments { args, keywords, .. } = &call.arguments;
                let named = |each: &ast::Keyword| Some((each.arg.as_ref()?.id.clone(), one(&each.value)));
                Expression::Call(Box::new(Call {
                    callee: one(&call.func),
                    arguments: all(args),
                    keywords: keywords.iter().filter_map(named).collect(),
                    is_unpacking: keywords.iter().any(|each| each.arg.is_none()),
                }))
            }
            Expr::Tuple(ast::ExprTuple { elts, .. })
            | Expr::List(ast::ExprList { elts, .. })
            | Expr::Set(ast::ExprSet { elts, .. })
                if elts.len() <= MOST_ITEMS && !elts.iter().any(Expr::is_starred_expr) =>
            {
                Expression::Sequence(all(elts))
            }
            Expr::BinOp(of) if of.op == Operator::Add => Expression::Join(pair(&of.left, &of.right)),
            Expr::BinOp(of) if of.op == Operator::Div => Expression::Divide(pair(&of.left, &of.right)),
            Expr::BinOp(of) if of.op == Operator::BitOr => Expression::BitOr(pair(&of.left, &of.right)),
            Expr::BinOp(of) if of.op == Operator::Mod && of.left.is_string_literal_expr() => Call::of(
                Expression::Attribute(one(&of.left).into(), Name::new_static("__mod__")),
                [one(&of.right)],
            ),
            Expr::Subscript(of) => match &*of.slice {
                Expr::Slice(ast::ExprSlice { lower: None, upper: Some(end), step: None, .. }) => {
                    Expression::Prefix(pair(&of.value, end))
                }
                index => Expression::Index(pair(&of.value, index)),
            },
            Expr::Compare(chain) if chain.ops.len() <= 2 => {
                let lefts = [&*chain.left].into_iter().chain(&chain.comparators);
                let links = chain.ops.iter().zip(lefts.zip(&chain.comparators));
                Expression::And(links.map(|(op, (a, b))| Expression::Compare(*op, pair(a, b))).collect())
            }
            Expr::UnaryOp(of) if of.op == UnaryOp::Not => Expression::Not(one(&of.operand).into()),
            Expr::BoolOp(of) if of.op == BoolOp::And => Expression::And(all(&of.values)),
            Expr::BoolOp(of) => Expression::Or(all(&of.values)),
            Expr::If(of) => {
                Expression::Conditional([&of.test, &of.body, &of.orelse].map(|each| one(each)).into())
            }
            Expr::Named(of) => match &*of.target {
                Expr::Name(name) => Expression::Bind(name.id.clone(), one(&of.value).into()),
                _ => Expression::Unknown,
            },
            Expr::Lambda(_) if self.calls_loader(expr.range()) => Expression::UnknownLoader,
            _ => self.unknown(expr.range()),
        }
    }

    /// `a.b = …` and `a[b] = …`, as the calls that Python makes of them.
    pub fn store(&self, target: &Expr) -> Option<Expression> {
        let (object, method, key) = match target {
            Expr::Attribute(of) => (&of.value, "__setattr__", Expression::Text(of.attr.as_str().into())),
            Expr::Subscript(of) => (&of.value, "__setitem__", self.expression(&of.slice)),
            _ => return None,
        };
        let callee = Expression::Attribute(self.expression(object).into(), Name::new_static(method));
        Some(Call::of(callee, [key]))
    }
}

fn pieces(part: &FStringPart, reduce: &dyn Fn(&Expr) -> Expression) -> Vec<Expression> {
    let piece = |element: &InterpolatedStringElement| match element {
        InterpolatedStringElement::Literal(literal) if literal.value.len() <= LONGEST_TEXT => {
            Expression::Text(literal.value.clone())
        }
        InterpolatedStringElement::Interpolation(field)
            if field.format_spec.is_none() && field.debug_text.is_none() && field.conversion.is_none() =>
        {
            reduce(&field.expression)
        }
        _ => Expression::Unknown,
    };
    // The empty text makes the whole a string, even where the only field is a number.
    match part {
        FStringPart::Literal(literal) => vec![Expression::Text(literal.value.clone())],
        FStringPart::FString(string) => {
            [Expression::Text("".into())].into_iter().chain(string.elements.iter().map(piece)).collect()
        }
    }
}
