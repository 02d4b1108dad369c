//! One table's rows that a rule reports, with their wording. A rule has one check, and one for each `also`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use toml::Spanned;

use super::compile::{self, Compiler, Shape};
use super::condition::{Condition, Reference, Template};
use super::evaluate::{Cursor, RowPair, RuleEvaluator};
use super::param::Param;
use super::syntax::{CheckSyntax, UnderDoctor, VariantSyntax};
use super::way_out::WayOut;
use crate::lint::table::{ANY_FILE, Column, Mark, Rows, Table, TableScope, Tables};
use crate::read::model::{FileId, Fix, Help, Level, Type, Value, version_numbers};
use crate::support::{Document, UsageError};

pub struct Check {
    pub doctor: Option<UnderDoctor>,
    pub wheels_only: bool,
    level: Level,
    each: Each,
    highest_first: Option<usize>,
    guard: Condition,
    condition: Condition,
    warn_where: Condition,
    unchecked_where: Condition,
    subject: Option<Template>,
    way_out: Option<WayOut>,
    fix: Option<Fix<Template>>,
    /// Each list ends with the check's own wording, whose condition always holds.
    messages: Vec<(Condition, Template)>,
    helps: Vec<(Condition, Template)>,
    build_helps: Vec<(Condition, Template)>,
    causes: Vec<(Condition, Template)>,
}

#[derive(Clone, Copy)]
enum Each {
    Table(&'static Table),
    Param(usize),
}

#[derive(Default)]
pub struct Outcome {
    pub hits: Vec<Hit>,
    /// `None` where the check did not apply.
    pub rows_seen: Option<usize>,
}

/// A row that a rule matched.
pub struct Hit {
    pub file: Option<FileId>,
    /// For a hit on a member that is not ELF.
    pub member: Option<String>,
    /// The numbers of the `highest-first` column.
    pub rank: Vec<u64>,
    /// `None` for a row that could not be checked.
    pub level: Option<Level>,
    pub subject: String,
    pub message: String,
    pub help: Help,
    pub fix: Option<Fix>,
    /// Empty where the rule names none.
    pub cause: String,
    pub mark: Option<Mark>,
    /// Whether `doctor` reports it.
    pub is_for_doctor: bool,
}

const fn item_column(kind: Type) -> [Column; 1] {
    [Column { name: "value", kind, choices: &[], about: "The item", is_shell_words: false }]
}
static TEXT_ITEM: [Column; 1] = item_column(Type::String);
static INTEGER_ITEM: [Column; 1] = item_column(Type::Integer);

impl Check {
    pub(super) fn compile(
        document: &Document,
        syntax: &CheckSyntax,
        (id, level): (&str, Level),
        params: &[Param],
        glob_params: &RefCell<BTreeSet<usize>>,
    ) -> Result<Self, UsageError> {
        let (each, shape) = Each::load(document, &syntax.each, params)?;
        let column = |name: &Spanned<String>| {
            compile::column_named(document, shape.columns, name.get_ref(), name.span())
        };
        let compiler = Compiler::new(document, params, glob_params, shape);
        let condition_or =
            |node: &Option<_>, default| node.as_ref().map_or(Ok(default), |node| compiler.condition(node));
        let (guard, condition) = condition_or(&syntax.condition, Condition::ALWAYS)?.split_guard();
        let template = |text: &Spanned<String>| compiler.template(text, condition.first_query());
        let advice = |text: &Spanned<String>| compiler.advice(text, condition.first_query());
        let wordings =
            |own: Option<&Spanned<String>>,
             of: fn(&VariantSyntax) -> Option<&Spanned<String>>,
             template: &dyn Fn(&Spanned<String>) -> Result<Template, UsageError>| {
                let mut choices = Vec::new();
                for variant in &syntax.variant {
                    let when = compiler.condition(&variant.when)?;
                    choices.extend(of(variant).map(template).transpose()?.map(|text| (when, text)));
                }
                choices.push((Condition::ALWAYS, own.map(template).transpose()?.unwrap_or_default()));
                Ok::<_, UsageError>(choices)
            };
        let way_out = syntax.way_out.as_ref().map(|node| WayOut::load(document, node, id, advice));
        Ok(Self {
            doctor: syntax.doctor,
            wheels_only: syntax.wheels_only,
            level,
            each,
            highest_first: syntax.highest_first.as_ref().map(column).transpose()?,
            messages: wordings(Some(&syntax.message), |variant| variant.message.as_ref(), &template)?,
            helps: wordings(syntax.help.as_ref(), |variant| variant.help.as_ref(), &advice)?,
            build_helps: wordings(
                syntax.build_help.as_ref(),
                |variant| variant.build_help.as_ref(),
                &advice,
            )?,
            causes: wordings(syntax.same_cause.as_ref(), |variant| variant.same_cause.as_ref(), &template)?,
            subject: syntax.subject.as_ref().map(template).transpose()?,
            way_out: way_out.transpose()?,
            fix: syntax.fix.as_ref().map(|fix| fix.try_map(template)).transpose()?,
            warn_where: condition_or(&syntax.warn_where, Condition::NEVER)?,
            unchecked_where: condition_or(&syntax.unchecked_where, Condition::NEVER)?,
            guard,
            condition,
        })
    }

    /// `None` for a check of a list parameter.
    pub fn table(&self) -> Option<&'static Table> {
        if let Each::Table(table) = self.each { Some(table) } else { None }
    }

    /// Whether it runs once for each file, or once for the input.
    pub fn scope(&self) -> TableScope {
        self.table().map_or(TableScope::Input, |table| table.scope)
    }

    pub fn is_checked_last(&self) -> bool {
        self.table().is_some_and(Table::is_checked_last)
    }

    /// Its own help, if that has no placeholder.
    pub(super) fn plain_help(&self) -> Option<String> {
        self.helps.last()?.1.plain_text()
    }

    pub fn has_fix(&self) -> bool {
        self.fix.is_some()
    }

    /// Whether `where` reads one of the expectations that are set in `tables`.
    pub fn enforces_an_expectation(&self, tables: &dyn Tables) -> bool {
        let expect = tables.rows_of(Table::expect(), ANY_FILE);
        let is_set = |reference: Reference| match reference {
            Reference::Expect(column) => !expect.value(0, column).items().is_empty(),
            _ => false,
        };
        self.table().is_some_and(|table| table.follows_expectations)
            || self.condition.queries().iter().any(|query| query.table.follows_expectations)
            || self.guard.references().into_iter().chain(self.condition.references()).any(is_set)
    }

    /// Runs on each of the `files`, or once on the input. `worded` gives this check with its wording.
    pub(super) fn run<'r>(
        &self,
        tables: &dyn Tables,
        params: &[Value],
        files: &[FileId],
        worded: impl Fn() -> &'r Self,
    ) -> Outcome {
        let items: Vec<_> = match self.each {
            Each::Param(index) => params[index].items().iter().map(|item| vec![item.clone()]).collect(),
            Each::Table(_) => Vec::new(),
        };
        let (evaluator, mut outcome) = (RuleEvaluator::new(tables, params), Outcome::default());
        for &file in if self.scope() == TableScope::File { files } else { &[ANY_FILE] } {
            let rows = |table_rows, row| {
                let it = Cursor { table_rows, row, file };
                RowPair { it, tested: it }
            };
            // The guard reads no row.
            if !evaluator.holds(&self.guard, rows(&items, 0)) {
                continue;
            }
            let table_rows: &dyn Rows = match self.each {
                Each::Table(table) => tables.rows_of(table, file),
                Each::Param(_) => &items,
            };
            *outcome.rows_seen.get_or_insert(0) += table_rows.row_count();
            let matches = (0..table_rows.row_count())
                .filter(|&row| evaluator.holds(&self.condition, rows(table_rows, row)));
            outcome.hits.extend(matches.map(|row| worded().hit(&evaluator, rows(table_rows, row))));
        }
        outcome.hits.sort_by(|a, b| b.rank.cmp(&a.rank));
        outcome
    }

    fn hit<'a>(&self, evaluator: &RuleEvaluator<'a>, rows: RowPair<'a>) -> Hit {
        let holds = |condition| evaluator.holds(condition, rows);
        let wording = |choices: &[(Condition, Template)]| {
            let chosen = choices.iter().find(|(when, _)| evaluator.holds(when, rows));
            chosen.map(|(_, text)| evaluator.render(text, rows)).unwrap_or_default()
        };
        let mark = rows.it.table_rows.mark(rows.it.row);
        let subject = match (&self.subject, &mark) {
            (Some(subject), _) => evaluator.render(subject, rows),
            (None, Some(mark)) => mark.text[mark.culprit.clone()].into(),
            (None, None) => String::new(),
        };
        let way_out =
            self.way_out.as_ref().map(|way_out| way_out.help(&subject, |text| evaluator.render(text, rows)));
        let level = if holds(&self.warn_where) { Level::Warning } else { self.level };
        Hit {
            file: match self.scope() {
                TableScope::File => Some(rows.it.file),
                TableScope::Input => mark.as_ref().and_then(|mark| mark.file),
            },
            member: mark.as_ref().and_then(|mark| mark.member.clone()),
            rank: self
                .highest_first
                .map_or_else(Vec::new, |column| rank(rows.it.table_rows.value(rows.it.row, column))),
            level: (!holds(&self.unchecked_where)).then_some(level),
            subject,
            message: wording(&self.messages),
            help: Help {
                advice: wording(&self.helps),
                build: wording(&self.build_helps),
                ..way_out.unwrap_or_default()
            },
            fix: self
                .fix
                .as_ref()
                .and_then(|fix| fix.try_map(|text| evaluator.render_whole(text, rows).ok_or(())).ok()),
            cause: wording(&self.causes),
            is_for_doctor: self.doctor != Some(UnderDoctor::Errors) || level == Level::Error,
            mark,
        }
    }
}

/// A value without a number ranks above all numbers.
fn rank(value: &Value) -> Vec<u64> {
    version_numbers(&value.to_string()).unwrap_or(vec![u64::MAX])
}

impl Each {
    fn load(
        document: &Document,
        each: &Spanned<String>,
        params: &[Param],
    ) -> Result<(Self, Shape), UsageError> {
        let Some(name) = each.get_ref().strip_prefix("param.") else {
            let table = compile::table_named(document, each.get_ref(), each.span())?;
            return Ok((Self::Table(table), table.into()));
        };
        let index = compile::param_named(document, params, &name.replace('_', "-"), each.span())?;
        let columns = match params[index].kind {
            Type::Strings => &TEXT_ITEM,
            Type::Integers => &INTEGER_ITEM,
            _ => return document.refuse(each.span(), "`each` needs a parameter that is a list"),
        };
        Ok((Self::Param(index), Shape { columns, has_file: false }))
    }
}
