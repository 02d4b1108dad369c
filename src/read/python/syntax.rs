//! The part of a module's syntax that decides what importing the module loads.

use std::sync::Arc;

pub use ruff_python_ast::CmpOp;
pub use ruff_python_ast::name::Name;

pub type Block = Box<[Statement]>;

#[derive(Default)]
pub struct ModuleSyntax {
    pub body: Block,
    /// The names that some function declares `global`, and so may change at any time.
    pub globals: Vec<Name>,
    /// The source mentions `sys.path`, `sys.meta_path` or `sys.modules`, by which it may provide modules.
    pub may_hook_imports: bool,
    pub namespacing: Namespacing,
}

/// How a module may get names that no statement of its own binds. The hardest to tell comes last.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Namespacing {
    Plain,
    /// Under names that stand somewhere in its distribution's Python.
    Written,
    /// From anywhere, as from native code.
    #[default]
    Computed,
}

pub enum Statement {
    Import {
        module: Name,
        alias: Option<Name>,
    },
    /// Each name comes with the name that it is bound to.
    ImportFrom {
        module: Name,
        level: u32,
        names: Box<[(Name, Name)]>,
    },
    /// Binds any number of names, so an expression on its own is one too.
    Assign(Box<[Name]>, Expression),
    /// The arms of `if`, `elif` and `else`, each with its test.
    If(Box<[(Expression, Block)]>),
    Try {
        body: Block,
        handlers: Box<[Handler]>,
        orelse: Block,
    },
    With(Expression, Block),
    Loop {
        target: Name,
        items: Expression,
        body: Block,
        orelse: Block,
    },
    Return(Expression),
    Break,
    Continue,
    /// `None` raises the current exception again.
    Raise(Option<Expression>),
}

pub struct Handler {
    /// `None` catches everything.
    pub classes: Option<Expression>,
    pub body: Block,
}

pub struct Function {
    /// Each with its default.
    pub parameters: Box<[(Name, Expression)]>,
    pub positional: usize,
    /// The parameter that takes the further positional arguments.
    pub rest: Option<Name>,
    pub body: Block,
}

pub enum Expression {
    Unknown,
    /// Code that is not followed, and that calls a loader such as `ctypes.CDLL`.
    UnknownLoad,
    /// A class or function that is not followed, and that calls a loader.
    UnknownLoader,
    None,
    Bool(bool),
    Integer(i64),
    Text(Box<str>),
    Name(Name),
    /// The test that `try: NAME` with `except NameError` makes.
    IsUnbound(Name),
    Function(Name, Arc<Function>),
    Attribute(Box<Expression>, Name),
    Call(Box<Call>),
    /// `*a`, as an argument.
    Starred(Box<Expression>),
    /// A tuple, a list or a set.
    Sequence(Box<[Expression]>),
    /// `+`, and the parts of an f-string.
    Join(Box<[Expression]>),
    Divide(Box<[Expression; 2]>),
    BitOr(Box<[Expression; 2]>),
    Index(Box<[Expression; 2]>),
    /// `a[:b]`
    Prefix(Box<[Expression; 2]>),
    Compare(CmpOp, Box<[Expression; 2]>),
    Not(Box<Expression>),
    And(Box<[Expression]>),
    Or(Box<[Expression]>),
    /// The test, the value where it holds, and the other value.
    Conditional(Box<[Expression; 3]>),
    /// `:=`
    Bind(Name, Box<Expression>),
}

pub struct Call {
    pub callee: Expression,
    pub arguments: Box<[Expression]>,
    pub keywords: Box<[(Name, Expression)]>,
    /// It has `**` arguments, so no parameter is known to have its default.
    pub is_unpacking: bool,
}

impl Call {
    pub fn of(callee: Expression, arguments: impl Into<Box<[Expression]>>) -> Expression {
        Expression::Call(Box::new(Self {
            callee,
            arguments: arguments.into(),
            keywords: [].into(),
            is_unpacking: false,
        }))
    }
}
