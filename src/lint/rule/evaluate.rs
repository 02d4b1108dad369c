//! Evaluates conditions and templates. A query's rows are filtered once, and indexed where it joins them
//! to the rule's own row.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::condition::{
    Condition, Operand, Operator, Position, Query, Quoting, Reference, Template, TemplatePart,
};
use crate::lint::table::{Rows, Table, TableScope, Tables};
use crate::read::model::{FileId, Value};
use crate::support::quote;

/// One rule's parameters and joins over one set of tables.
pub struct RuleEvaluator<'a> {
    pub tables: &'a dyn Tables,
    pub params: &'a [Value],
    /// By query, and by file where the query stays within one.
    joins: RefCell<HashMap<JoinKey, Rc<Join<'a>>>>,
}

type JoinKey = (*const Query, Option<FileId>);

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub table_rows: &'a dyn Rows,
    pub row: usize,
    pub file: FileId,
}

/// The rows that a condition can refer to.
#[derive(Clone, Copy)]
pub struct RowPair<'a> {
    /// The rule's own.
    pub it: Cursor<'a>,
    /// The row being tested. Inside a query, that is the query's row.
    pub tested: Cursor<'a>,
}

#[derive(Default)]
struct Join<'a> {
    /// The rows that pass the query's filter.
    rows: Vec<Cursor<'a>>,
    /// For each column that has been looked up, the indexes in `rows` of each of its values.
    indexes: RefCell<HashMap<Reference, HashMap<&'a Value, Places>>>,
    answers: RefCell<HashMap<Question<'a>, Rc<Value>>>,
}

type Places = Rc<[usize]>;

/// What is asked about the rows that a query matches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Asked {
    Any,
    Count,
    /// The values of this column.
    Column(usize),
}

/// With what the query reads of the rule's own row.
type Question<'a> = (Asked, Vec<&'a Value>);

impl<'a> RuleEvaluator<'a> {
    pub fn new(tables: &'a dyn Tables, params: &'a [Value]) -> Self {
        Self { tables, params, joins: RefCell::default() }
    }

    pub fn holds(&self, condition: &Condition, rows: RowPair<'a>) -> bool {
        match condition {
            Condition::All(parts) => parts.iter().all(|part| self.holds(part, rows)),
            Condition::Any(parts) => parts.iter().any(|part| self.holds(part, rows)),
            Condition::Not(part) => !self.holds(part, rows),
            Condition::Some(query) => *self.answer(query, Asked::Any, rows.it) == Value::Bool(true),
            Condition::Count(query, operator, right) => {
                self.compare(&self.answer(query, Asked::Count, rows.it), *operator, right, rows)
            }
            Condition::Test(left, operator, right) => {
                self.compare(self.value(*left, rows), *operator, right, rows)
            }
        }
    }

    fn compare(&self, left: &Value, operator: Operator, right: &Operand, rows: RowPair<'a>) -> bool {
        match right {
            Operand::Literal(right) => operator.apply(left, right),
            Operand::Reference(right) => operator.apply(left, self.value(*right, rows)),
            Operand::Globs(globs) => globs.iter().any(|glob| left.has_match(glob)),
        }
    }

    pub fn render(&self, template: &Template, rows: RowPair<'a>) -> String {
        let text = |piece: &TemplatePart| {
            let value = self.value_of(piece, rows);
            match piece {
                TemplatePart::Quoted(_, Quoting::Shell) => quote::for_shell(&value.to_string()),
                TemplatePart::Quoted(_, Quoting::Config) => quote::for_config(&value.to_string()),
                TemplatePart::Words(_, position) => words(&value, *position),
                _ => value.to_string(),
            }
        };
        template.0.iter().map(text).collect()
    }

    /// `None` where it reads a value that is absent.
    pub fn render_whole(&self, template: &Template, rows: RowPair<'a>) -> Option<String> {
        let is_absent = |piece| self.value_of(piece, rows).items().iter().all(|item| item.items().is_empty());
        (!template.0.iter().any(is_absent)).then(|| self.render(template, rows))
    }

    fn value_of(&self, piece: &TemplatePart, rows: RowPair<'a>) -> Cow<'a, Value> {
        match piece {
            TemplatePart::Text(text) => Cow::Owned(Value::Text(text.clone())),
            TemplatePart::Value(reference) | TemplatePart::Quoted(reference, _) => {
                Cow::Borrowed(self.value(*reference, rows))
            }
            TemplatePart::Words(inner, _) => self.value_of(inner, rows),
            TemplatePart::Matches(query, column) => {
                Cow::Owned((*self.answer(query, Asked::Column(*column), rows.it)).clone())
            }
        }
    }

    fn value(&self, reference: Reference, RowPair { it, tested }: RowPair<'a>) -> &'a Value {
        let only_row = |table, column| self.tables.rows_of(table, tested.file).value(0, column);
        match reference {
            Reference::Row(column) => tested.table_rows.value(tested.row, column),
            Reference::It(column) => it.table_rows.value(it.row, column),
            Reference::File(column) => only_row(Table::file(), column),
            Reference::Input(column) => only_row(Table::input(), column),
            Reference::Expect(column) => only_row(Table::expect(), column),
            Reference::Param(index) => &self.params[index],
        }
    }

    fn answer(&self, query: &Query, asked: Asked, it: Cursor<'a>) -> Rc<Value> {
        let join = self.join(query, it);
        let question =
            (asked, query.own_columns.iter().map(|&own| it.table_rows.value(it.row, own)).collect());
        if let Some(known) = join.answers.borrow().get(&question) {
            return known.clone();
        }
        let lists = self.candidates(&join, &query.joined, it);
        let places: Box<dyn Iterator<Item = usize>> = match &lists {
            Some(lists) => Box::new(lists.iter().flat_map(|list| list.iter().copied())),
            None => Box::new(0..join.rows.len()),
        };
        let candidates = places.map(|place| join.rows[place]);
        let mut matches = candidates.filter(|&tested| self.holds(&query.joined, RowPair { it, tested }));
        let answer = Rc::new(match asked {
            Asked::Any => Value::Bool(matches.next().is_some()),
            // Several indexes can lead to one row.
            Asked::Count => Value::Integer(matches.unique_by(|found| (found.file, found.row)).count() as i64),
            Asked::Column(column) => {
                let values = matches.map(|found| found.table_rows.value(found.row, column));
                Value::List(values.sorted_by_cached_key(|value| value.to_string()).dedup().cloned().collect())
            }
        });
        join.answers.borrow_mut().insert(question, answer.clone());
        answer
    }

    fn join(&self, query: &Query, it: Cursor<'a>) -> Rc<Join<'a>> {
        let is_per_file = query.table.scope == TableScope::File;
        let key = (std::ptr::from_ref(query), (is_per_file && !query.whole_input).then_some(it.file));
        if let Some(join) = self.joins.borrow().get(&key) {
            return join.clone();
        }
        let (mut rows, own) = (Vec::new(), [it.file]);
        let files = if is_per_file && query.whole_input { self.tables.files() } else { &own };
        for &file in files {
            let table_rows = self.tables.rows_of(query.table, file);
            let all = (0..table_rows.row_count()).map(|row| Cursor { table_rows, row, file });
            rows.extend(all.filter(|&tested| self.holds(&query.filter, RowPair { it, tested })));
        }
        let join = Rc::new(Join { rows, ..Join::default() });
        self.joins.borrow_mut().insert(key, join.clone());
        join
    }

    /// Lists that hold every row which can meet the condition. `None` where no index can tell.
    fn candidates(&self, join: &Join<'a>, condition: &Condition, it: Cursor<'a>) -> Option<Vec<Places>> {
        let of_part = |part| self.candidates(join, part, it);
        match condition {
            Condition::All(parts) => {
                let size = |lists: &Vec<Places>| lists.iter().map(|list| list.len()).sum::<usize>();
                parts.iter().filter_map(of_part).min_by_key(size)
            }
            Condition::Any(parts) => Some(parts.iter().map(of_part).collect::<Option<Vec<_>>>()?.concat()),
            Condition::Test(
                left,
                Operator::Eq | Operator::In | Operator::Contains,
                Operand::Reference(right),
            ) => {
                let (indexed, own) = match (left.own_column(), right.own_column()) {
                    (None, Some(own)) => (*left, own),
                    (Some(own), None) => (*right, own),
                    _ => return None,
                };
                let mut indexes = join.indexes.borrow_mut();
                let index = indexes.entry(indexed).or_insert_with(|| self.index(&join.rows, indexed));
                let keys = it.table_rows.value(it.row, own).items();
                Some(keys.iter().filter_map(|key| index.get(key).cloned()).collect())
            }
            _ => None,
        }
    }

    fn index(&self, rows: &[Cursor<'a>], column: Reference) -> HashMap<&'a Value, Places> {
        let mut index = HashMap::<_, Vec<_>>::new();
        for (place, &tested) in rows.iter().enumerate() {
            for key in self.value(column, RowPair { it: tested, tested }).items() {
                index.entry(key).or_default().push(place);
            }
        }
        index.into_iter().map(|(key, places)| (key, places.into())).collect()
    }
}

/// Each item of a list is a word. The rule's own quotes are closed around a word that needs quoting.
fn words(value: &Value, Position { open_quote, starts_word }: Position) -> String {
    let items = if let Value::List(items) = value { &items[..] } else { std::slice::from_ref(value) };
    let texts = items.iter().map(Value::to_string);
    let line = quote::command(texts.map(|text| if starts_word { quote::operand(&text) } else { text }));
    match open_quote.filter(|_| line.contains('\'')) {
        Some(mark) => format!("{mark}{line}{mark}"),
        None => line,
    }
}
