//! Compiled conditions and templates.

use std::cmp::Ordering;
use std::rc::Rc;

use strum::{EnumString, VariantNames};

use crate::lint::table::Table;
use crate::read::model::Value;
use crate::support::Pattern;

#[derive(Clone)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Test(Reference, Operator, Operand),
    Some(Rc<Query>),
    /// Compares the number of rows that a query matches.
    Count(Rc<Query>, Operator, Operand),
}

pub struct Query {
    pub table: &'static Table,
    pub whole_input: bool,
    /// The tests that do not read the rule's own row.
    pub filter: Condition,
    pub joined: Condition,
    /// The columns of the rule's own row that `joined` reads.
    pub own_columns: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reference {
    /// A column of the row being tested, which inside a query is the query's.
    Row(usize),
    /// A column of the rule's own row.
    It(usize),
    /// A column of the only row of `file`, `input` or `expect`.
    File(usize),
    Input(usize),
    Expect(usize),
    Param(usize),
}

#[derive(Clone, Copy, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Operator {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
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
pub struct Template(pub Vec<TemplatePart>);

pub enum TemplatePart {
    Text(String),
    Value(Reference),
    Quoted(Reference, Quoting),
    /// A value, or the matches of a query, as words of a command.
    Words(Box<TemplatePart>, Position),
    /// One column of the rows that a query matches.
    Matches(Rc<Query>, usize),
}

/// Where in a command a placeholder stands.
#[derive(Clone, Copy)]
pub struct Position {
    /// The rule's own quotation mark that is open there.
    pub open_quote: Option<char>,
    pub starts_word: bool,
}

/// For a name in a line that the reader will copy.
#[derive(Clone, Copy)]
pub enum Quoting {
    Shell,
    /// A TOML string whose glob matches the name alone.
    Config,
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    /// Flattened, with tests of the input first and queries last, so that cheap tests spare the others.
    pub fn all(parts: Vec<Self>) -> Self {
        let mut parts: Vec<_> = parts.into_iter().flat_map(Self::into_parts).collect();
        parts.sort_by_cached_key(|part| {
            (!part.queries().is_empty(), !matches!(part, Self::Test(Reference::Input(_), ..)))
        });
        Self::All(parts)
    }

    fn into_parts(self) -> Vec<Self> {
        if let Self::All(parts) = self { parts } else { vec![self] }
    }

    /// The condition's tests and queries.
    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Not(part) => part.leaves(),
            leaf => vec![leaf],
        }
    }

    pub fn queries(&self) -> Vec<&Query> {
        let queries = self.leaves().into_iter().filter_map(|leaf| match leaf {
            Self::Some(query) | Self::Count(query, ..) => Some(&**query),
            _ => None,
        });
        queries.collect()
    }

    /// Every column that the condition reads, in its queries too.
    pub fn references(&self) -> Vec<Reference> {
        let of_leaf = |leaf: &Self| match leaf {
            Self::Test(left, _, Operand::Reference(right)) => vec![*left, *right],
            Self::Test(left, ..) => vec![*left],
            Self::Count(query, _, Operand::Reference(right)) => [query.references(), vec![*right]].concat(),
            Self::Some(query) | Self::Count(query, ..) => query.references(),
            _ => Vec::new(),
        };
        self.leaves().into_iter().flat_map(of_leaf).collect()
    }

    /// The parts that need no row, which decide whether a table is worth building; then the rest.
    pub fn split_guard(self) -> (Self, Self) {
        let is_of_row = |reference: &Reference| matches!(reference, Reference::Row(_) | Reference::It(_));
        let needs_row = |part: &Self| !part.queries().is_empty() || part.references().iter().any(is_of_row);
        let (rest, guard) = self.into_parts().into_iter().partition(needs_row);
        (Self::All(guard), Self::All(rest))
    }

    /// The first `some` or `count` that is not negated.
    pub fn first_query(&self) -> Option<&Rc<Query>> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().find_map(Self::first_query),
            Self::Some(query) | Self::Count(query, ..) => Some(query),
            Self::Not(_) | Self::Test(..) => None,
        }
    }
}

impl Query {
    /// Splits the condition, so that the part which is the same for every row of the rule is tested once.
    pub fn new(table: &'static Table, whole_input: bool, condition: Condition) -> Self {
        let own_columns = condition.references().into_iter().filter_map(Reference::own_column).collect();
        let is_joined = |part: &Condition| part.references().iter().any(|used| used.own_column().is_some());
        let (joined, filter) = condition.into_parts().into_iter().partition(is_joined);
        Self {
            table,
            whole_input,
            filter: Condition::All(filter),
            joined: Condition::All(joined),
            own_columns,
        }
    }

    fn references(&self) -> Vec<Reference> {
        [self.filter.references(), self.joined.references()].concat()
    }
}

impl Reference {
    pub fn own_column(self) -> Option<usize> {
        if let Self::It(column) = self { Some(column) } else { None }
    }
}

impl Operator {
    /// Every comparison with an absent value is false.
    pub fn apply(self, left: &Value, right: &Value) -> bool {
        match self {
            Self::Present => *right == Value::Bool(!left.items().is_empty()),
            _ if *left == Value::Absent || *right == Value::Absent => false,
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left.compare(right) == Some(Ordering::Less),
            Self::Le => left.compare(right).is_some_and(Ordering::is_le),
            Self::Ge => left.compare(right).is_some_and(Ordering::is_ge),
            Self::Gt => left.compare(right) == Some(Ordering::Greater),
            Self::In => right.items().contains(left),
            Self::Contains => left.items().contains(right),
            Self::Glob => {
                let mut globs = right.items().iter().filter_map(|glob| glob.text()?.parse::<Pattern>().ok());
                globs.any(|glob| left.has_match(&glob))
            }
        }
    }
}
