//! One rule, loaded and checked, and how it is run.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use toml::Spanned;

use super::compile::{self, Compiler, Shape};
use super::condition::{Condition, Reference, Template};
use super::evaluate::{Cursor, Evaluator, RowPair};
use super::node::{self, Node};
use super::param::Param;
use super::symptom::Symptom;
use super::syntax::{CaseSyntax, Doctor, RuleFile, VariantSyntax};
use crate::model::{FileId, Fix, Help, Level, Type, Value, version_numbers};
use crate::support::{Document, UsageError};
use crate::table::{ANY_FILE, Column, Mark, Rows, Table, TableScope, Tables};

pub struct Rule {
    pub id: String,
    pub level: Level,
    pub summary: String,
    docs: String,
    pub when_empty: Option<String>,
    pub wheels_only: bool,
    pub doctor: Option<Doctor>,
    pub yields_id: bool,
    pub covers: Vec<String>,
    pub params: Vec<Param>,
    symptoms: Vec<Symptom>,
    glob_params: BTreeSet<usize>,
    each: Each,
    highest_first: Option<usize>,
    guard: Condition,
    condition: Condition,
    warn_where: Condition,
    unchecked_where: Condition,
    subject: Option<Template>,
    way_out: Option<Template>,
    fix: Option<Fix<Template>>,
    /// Each list ends with the rule's own wording, whose condition always holds.
    messages: Vec<(Condition, Template)>,
    helps: Vec<(Condition, Template)>,
    build_helps: Vec<(Condition, Template)>,
    causes: Vec<(Condition, Template)>,
    /// For a built-in rule that was loaded without its wording: its whole file, and the rule made of that.
    whole: Option<(&'static str, OnceLock<Box<Rule>>)>,
}

#[derive(Clone, Copy)]
enum Each {
    Table(&'static Table),
    Param(usize),
}

#[derive(Default)]
pub struct Outcome {
    pub hits: Vec<Hit>,
    /// `None` where the rule did not apply.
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
}

const fn item_column(kind: Type) -> [Column; 1] {
    [Column { name: "value", kind, choices: &[], about: "The item", is_shell_words: false }]
}
static TEXT_ITEM: [Column; 1] = item_column(Type::String);
static INTEGER_ITEM: [Column; 1] = item_column(Type::Integer);

impl Rule {
    /// Also gives its test cases, as written.
    pub(super) fn compile(document: &Document) -> Result<(Self, Vec<Spanned<CaseSyntax>>), UsageError> {
        let file: RuleFile = document.parse()?;
        let id = file.id.get_ref();
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return document.refuse(file.id.span(), "a rule id holds letters, digits and hyphens");
        }
        let params = file.params.iter().map(|(name, syntax)| Param::load(document, name, syntax));
        let params = params.collect::<Result<Vec<_>, _>>()?;
        let (each, shape) = Each::load(document, &file.each, &params)?;
        let column = |name: &Spanned<String>| {
            compile::column_named(document, shape.columns, name.get_ref(), name.span())
        };
        let highest_first = file.highest_first.as_ref().map(column).transpose()?;
        let glob_params = RefCell::default();
        let compiler = Compiler::new(document, &params, &glob_params, shape);
        let condition_or =
            |node: &Option<_>, default| node.as_ref().map_or(Ok(default), |node| compiler.condition(node));
        let (guard, condition) = condition_or(&file.condition, Condition::ALWAYS)?.split_guard();
        let template = |text: &Spanned<String>| compiler.template(text, condition.first_query());

        let advice = |text: &Spanned<String>| compiler.advice(text, condition.first_query());
        let wordings =
            |own: Option<&Spanned<String>>,
             of: fn(&VariantSyntax) -> Option<&Spanned<String>>,
             template: &dyn Fn(&Spanned<String>) -> Result<Template, UsageError>| {
                let mut choices = Vec::new();
                for variant in &file.variant {
                    let when = compiler.condition(&variant.when)?;
                    choices.extend(of(variant).map(template).transpose()?.map(|text| (when, text)));
                }
                choices.push((Condition::ALWAYS, own.map(template).transpose()?.unwrap_or_default()));
                Ok::<_, UsageError>(choices)
            };
        let messages = wordings(Some(&file.message), |variant| variant.message.as_ref(), &template)?;
        let helps = wordings(file.help.as_ref(), |variant| variant.help.as_ref(), &advice)?;
        let build_helps = wordings(file.build_help.as_ref(), |variant| variant.build_help.as_ref(), &advice)?;
        let causes = wordings(file.same_cause.as_ref(), |variant| variant.same_cause.as_ref(), &template)?;
        let subject = file.subject.as_ref().map(template).transpose()?;
        let way_out = file.way_out.as_ref().map(advice).transpose()?;
        let fix = file.fix.as_ref().map(|fix| fix.try_map(template)).transpose()?;
        let warn_where = condition_or(&file.warn_where, Condition::NEVER)?;
        let unchecked_where = condition_or(&file.unchecked_where, Condition::NEVER)?;
        let symptoms = file.symptoms.iter().flat_map(node::items).map(|node| Symptom::load(document, node));

        let rule = Self {
            symptoms: symptoms.collect::<Result<_, _>>()?,
            id: id.clone(),
            level: file.level,
            summary: file.summary,
            docs: file.docs.trim().into(),
            when_empty: file.when_empty,
            wheels_only: file.wheels_only,
            doctor: file.doctor,
            yields_id: file.yields_id,
            covers: file.covers,
            params,
            glob_params: glob_params.into_inner(),
            each,
            highest_first,
            guard,
            condition,
            warn_where,
            unchecked_where,
            subject,
            way_out,
            fix,
            causes,
            messages,
            helps,
            build_helps,
            whole: None,
        };
        for (index, param) in file.params.values().enumerate() {
            if let Some(default) = &param.default {
                rule.param_value(document, index, default)?;
            }
        }
        Ok((rule, file.case))
    }

    pub(super) fn completed_by(self, text: &'static str) -> Self {
        Self { whole: Some((text, OnceLock::new())), ..self }
    }

    fn whole(&self) -> &Self {
        let Some((text, rule)) = &self.whole else { return self };
        rule.get_or_init(|| {
            Self::compile(&Document::new(&self.id, text)).expect("its tests load it").0.into()
        })
    }

    pub fn docs(&self) -> &str {
        &self.whole().docs
    }

    pub fn symptoms(&self) -> &[Symptom] {
        &self.whole().symptoms
    }

    pub fn is_about_imports(&self) -> bool {
        matches!(self.each, Each::Table(table) if table.is_about_imports())
    }

    /// Whether the rule runs once for each file, or once for the input.
    pub fn scope(&self) -> TableScope {
        match self.each {
            Each::Table(table) => table.scope,
            Each::Param(_) => TableScope::Input,
        }
    }

    pub fn runs_only_in_diff(&self) -> bool {
        matches!(self.each, Each::Table(table) if table.has_rows_only_in_diff())
    }

    pub fn is_checked_last(&self) -> bool {
        matches!(self.each, Each::Table(table) if table.is_checked_last())
    }

    /// The rule's own help, if it has no placeholder.
    pub fn plain_help(&self) -> Option<String> {
        self.whole().helps.last()?.1.plain_text()
    }

    pub fn has_fix(&self) -> bool {
        self.fix.is_some()
    }

    pub fn default_params(&self) -> Vec<Value> {
        self.params.iter().map(|param| param.default.clone()).collect()
    }

    /// Checks a table of parameter values, and gives each with its index.
    pub fn read_params(
        &self,
        document: &Document,
        table: &Spanned<Node>,
    ) -> Result<Vec<(usize, Value)>, UsageError> {
        let read = |(name, node): &(Spanned<String>, _)| {
            let index = compile::param_named(document, &self.params, name.get_ref(), name.span())?;
            Ok((index, self.param_value(document, index, node)?))
        };
        node::entries(document, table)?.iter().map(read).collect()
    }

    fn param_value(
        &self,
        document: &Document,
        index: usize,
        node: &Spanned<Node>,
    ) -> Result<Value, UsageError> {
        let value = node::typed(document, node, self.params[index].kind, &[])?;
        if self.glob_params.contains(&index) {
            compile::globs(document, node, &value)?;
        }
        Ok(value)
    }

    /// Whether `where` reads one of the expectations that are set in `tables`.
    pub fn enforces_an_expectation(&self, tables: &dyn Tables) -> bool {
        let expect = tables.rows_of(Table::expect(), ANY_FILE);
        let is_set = |reference: Reference| match reference {
            Reference::Expect(column) => !expect.value(0, column).items().is_empty(),
            _ => false,
        };
        matches!(self.each, Each::Table(table) if table.follows_expectations)
            || self.condition.queries().iter().any(|query| query.table.follows_expectations)
            || self.guard.references().into_iter().chain(self.condition.references()).any(is_set)
    }

    /// Runs the rule on each of the `files`, or once on the input.
    pub fn run(&self, tables: &dyn Tables, params: &[Value], files: &[FileId]) -> Outcome {
        let items: Vec<_> = match self.each {
            Each::Param(index) => params[index].items().iter().map(|item| vec![item.clone()]).collect(),
            Each::Table(_) => Vec::new(),
        };
        let (evaluator, mut outcome) = (Evaluator::new(tables, params), Outcome::default());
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
            outcome.hits.extend(matches.map(|row| self.whole().hit(&evaluator, rows(table_rows, row))));
        }
        outcome.hits.sort_by(|a, b| b.rank.cmp(&a.rank));
        outcome
    }

    fn hit<'a>(&self, evaluator: &Evaluator<'a>, rows: RowPair<'a>) -> Hit {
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
        let way_out = self.way_out.as_ref().map(|text| evaluator.render(text, rows)).unwrap_or_default();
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
                way_out,
                ..Help::default()
            },
            fix: self
                .fix
                .as_ref()
                .and_then(|fix| fix.try_map(|text| evaluator.render_whole(text, rows).ok_or(())).ok()),
            cause: wording(&self.causes),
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
