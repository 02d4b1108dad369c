//! Compiled conditions and templates, and their evaluation.

use std::cmp::Ordering;

use crate::model::FileId;
use crate::support::pattern::Pattern;
use crate::table::{Row, Scope, Table, Tables, Value};

#[derive(Clone)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Test(Reference, Operator, Operand),
    Some(Query),
}

#[derive(Clone)]
pub struct Query {
    pub table: &'static Table,
    pub whole_input: bool,
    pub condition: Box<Condition>,
}

#[derive(Clone, Copy)]
pub enum Reference {
    /// A column of the row being tested, which inside a query is the query's.
    Row(usize),
    /// A column of the rule's own row.
    It(usize),
    Only(&'static Table, usize),
    Param(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    Greater,
    In,
    Contains,
    Glob,
    Present,
}

#[derive(Clone)]
pub enum Operand {
    Literal(Value),
    Globs(Vec<Pattern>),
    Reference(Reference),
}

#[derive(Default)]
pub struct Template(pub Vec<Piece>);

pub enum Piece {
    Text(String),
    Value(Reference),
    /// One column of the rows that a query matches.
    Matches(Query, usize),
}

/// All that a condition can refer to.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub tables: &'a dyn Tables,
    pub params: &'a [Value],
    pub file: FileId,
    pub it: &'a Row,
    pub row: &'a Row,
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    /// Flattened, with queries last so that plain tests spare most of them.
    pub fn all(parts: Vec<Self>) -> Self {
        let flatten = |part| if let Self::All(parts) = part { parts } else { vec![part] };
        let mut parts: Vec<_> = parts.into_iter().flat_map(flatten).collect();
        parts.sort_by_key(|part| part.any_leaf(&|leaf| matches!(leaf, Self::Some(_))));
        Self::All(parts)
    }

    fn any_leaf(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.any_leaf(test)),
            Self::Not(part) => part.any_leaf(test),
            leaf => test(leaf),
        }
    }

    /// The parts that need no row, which decide whether a table is worth building; then the rest.
    pub fn split_guard(self) -> (Self, Self) {
        let needs_row = |reference: &Reference| matches!(reference, Reference::Row(_) | Reference::It(_));
        let leaf_needs_row = |leaf: &Self| match leaf {
            Self::Test(left, _, Operand::Reference(right)) => needs_row(left) || needs_row(right),
            Self::Test(left, ..) => needs_row(left),
            _ => true,
        };
        let parts = if let Self::All(parts) = self { parts } else { vec![self] };
        let (rest, guard) = parts.into_iter().partition(|part| part.any_leaf(&leaf_needs_row));
        (Self::All(guard), Self::All(rest))
    }

    /// The first `some` that is not negated.
    pub fn first_query(&self) -> Option<&Query> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().find_map(Self::first_query),
            Self::Some(query) => Some(query),
            Self::Not(_) | Self::Test(..) => None,
        }
    }

    pub fn holds(&self, context: &Context) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(context)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(context)),
            Self::Not(part) => !part.holds(context),
            Self::Some(query) => query.matches(context).next().is_some(),
            Self::Test(left, operator, right) => {
                let left = context.value(*left);
                match right {
                    Operand::Literal(right) => operator.apply(left, right),
                    Operand::Reference(right) => operator.apply(left, context.value(*right)),
                    Operand::Globs(globs) => {
                        left.text().is_some_and(|text| globs.iter().any(|glob| glob.matches(text)))
                    }
                }
            }
        }
    }
}

impl Query {
    fn matches<'a>(&'a self, context: &'a Context) -> impl Iterator<Item = Row> + 'a {
        let spans_files = self.whole_input && self.table.scope == Scope::File;
        let files = if spans_files { context.tables.files() } else { std::slice::from_ref(&context.file) };
        files.iter().flat_map(move |&file| {
            let rows = context.tables.rows(self.table, file);
            rows.filter(move |row| self.condition.holds(&Context { file, row, ..*context }))
        })
    }
}

impl Operator {
    /// Every comparison with an absent value is false.
    fn apply(self, left: &Value, right: &Value) -> bool {
        match self {
            Self::Present => *right == Value::Bool(!left.items().is_empty()),
            _ if *left == Value::Absent || *right == Value::Absent => false,
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left.compare(right) == Some(Ordering::Less),
            Self::Greater => left.compare(right) == Some(Ordering::Greater),
            Self::In => right.items().contains(left),
            Self::Contains => left.items().contains(right),
            Self::Glob => {
                let mut globs = right.items().iter().filter_map(|glob| glob.text()?.parse::<Pattern>().ok());
                left.text().is_some_and(|text| globs.any(|glob| glob.matches(text)))
            }
        }
    }
}

impl<'a> Context<'a> {
    fn value(&self, reference: Reference) -> &'a Value {
        match reference {
            Reference::Row(column) => &self.row.values[column],
            Reference::It(column) => &self.it.values[column],
            Reference::Only(table, column) => &self.tables.only_row(table, self.file).values[column],
            Reference::Param(index) => &self.params[index],
        }
    }
}

impl Template {
    pub fn render(&self, context: &Context) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(reference) => context.value(*reference).to_string(),
            Piece::Matches(query, column) => {
                let mut values: Vec<_> =
                    query.matches(context).map(|mut row| row.values.swap_remove(*column)).collect();
                values.sort_by_cached_key(Value::to_string);
                values.dedup();
                Value::List(values).to_string()
            }
        };
        self.0.iter().map(piece).collect()
    }
}
