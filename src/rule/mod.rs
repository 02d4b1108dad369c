//! Rules: queries over the fact tables, loaded from TOML. Nothing here sees an input's bytes.

mod cases;
mod compile;
mod condition;
pub mod node;
mod set;
pub mod syntax;

use std::cell::RefCell;
use std::collections::BTreeSet;

use toml::Spanned;

use crate::model::FileId;
use crate::model::finding::Level;
use crate::support::document::{Document, Mistake};
use crate::table::{Column, Mark, Row, Rows, Scope, Table, Tables, Type, Value};
use cases::Case;
use compile::{Compiler, Shape};
use condition::{Condition, Context, Template};
use node::Node;
pub use set::{RuleSet, read_rules};
use syntax::{ParamSyntax, ParamType, RuleFile};

pub struct Rule {
    pub id: String,
    pub level: Level,
    pub summary: String,
    pub docs: String,
    pub when_empty: Option<String>,
    pub params: Vec<Param>,
    pub cases: Vec<Case>,
    glob_params: BTreeSet<usize>,
    each: Each,
    guard: Condition,
    condition: Condition,
    warn_where: Condition,
    unchecked_where: Condition,
    subject: Option<Template>,
    /// Each list ends with the rule's own wording, whose condition always holds.
    messages: Vec<(Condition, Template)>,
    helps: Vec<(Condition, Template)>,
}

pub struct Param {
    pub name: String,
    pub kind: Type,
    pub default: Value,
}

#[derive(Clone, Copy)]
enum Each {
    Table(&'static Table),
    Param(usize),
}

/// A row that a rule matched.
pub struct Hit {
    /// `None` for a row that could not be checked.
    pub level: Option<Level>,
    pub subject: String,
    pub message: String,
    pub help: String,
    pub mark: Option<Mark>,
}

const fn item_column(kind: Type) -> [Column; 1] {
    [Column { name: "value", kind, choices: &[], about: "The item" }]
}
static TEXT_ITEM: [Column; 1] = item_column(Type::Text);
static INTEGER_ITEM: [Column; 1] = item_column(Type::Integer);

impl Rule {
    pub fn load(document: &Document) -> Result<Self, Mistake> {
        let file: RuleFile = document.parse()?;
        let id = file.id.get_ref();
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return Err(document.mistake(file.id.span(), "a rule id holds letters, digits and hyphens"));
        }
        let params = file.params.iter().map(|(name, syntax)| Param::load(document, name, syntax));
        let params = params.collect::<Result<Vec<_>, _>>()?;
        let (each, shape) = Each::load(document, &file.each, &params)?;
        let glob_params = RefCell::default();
        let compiler = Compiler::new(document, &params, &glob_params, shape);
        let condition_or =
            |node: &Option<_>, default| node.as_ref().map_or(Ok(default), |node| compiler.condition(node));
        let (guard, condition) = condition_or(&file.condition, Condition::ALWAYS)?.split_guard();
        let template = |text: &Spanned<String>| compiler.template(text, condition.first_query());

        let (mut messages, mut helps) = (Vec::new(), Vec::new());
        for variant in &file.variant {
            let when = compiler.condition(&variant.when)?;
            messages
                .extend(variant.message.as_ref().map(template).transpose()?.map(|text| (when.clone(), text)));
            helps.extend(variant.help.as_ref().map(template).transpose()?.map(|text| (when, text)));
        }
        messages.push((Condition::ALWAYS, template(&file.message)?));
        helps.push((Condition::ALWAYS, file.help.as_ref().map(template).transpose()?.unwrap_or_default()));
        let subject = file.subject.as_ref().map(template).transpose()?;
        let warn_where = condition_or(&file.warn_where, Condition::NEVER)?;
        let unchecked_where = condition_or(&file.unchecked_where, Condition::NEVER)?;

        let mut rule = Self {
            id: id.clone(),
            level: file.level,
            summary: file.summary,
            docs: file.docs.trim().into(),
            when_empty: file.when_empty,
            params,
            cases: Vec::new(),
            glob_params: glob_params.into_inner(),
            each,
            guard,
            condition,
            warn_where,
            unchecked_where,
            subject,
            messages,
            helps,
        };
        for (index, default) in file
            .params
            .values()
            .enumerate()
            .filter_map(|(index, param)| Some((index, param.default.as_ref()?)))
        {
            rule.param_value(document, index, default)?;
        }
        rule.cases =
            file.case.into_iter().map(|case| Case::load(document, &rule, case)).collect::<Result<_, _>>()?;
        Ok(rule)
    }

    /// Whether the rule runs once for each file, or once for the input.
    pub fn scope(&self) -> Scope {
        match self.each {
            Each::Table(table) => table.scope,
            Each::Param(_) => Scope::Input,
        }
    }

    pub fn default_params(&self) -> Vec<Value> {
        self.params.iter().map(|param| param.default.clone()).collect()
    }

    /// Checks a table of parameter values, and gives each with its index.
    pub fn read_params(
        &self,
        document: &Document,
        table: &Spanned<Node>,
    ) -> Result<Vec<(usize, Value)>, Mistake> {
        let read = |(name, node): &(Spanned<String>, _)| {
            let index = compile::param_named(document, &self.params, name.get_ref(), name.span())?;
            Ok((index, self.param_value(document, index, node)?))
        };
        node::entries(document, table)?.iter().map(read).collect()
    }

    fn param_value(&self, document: &Document, index: usize, node: &Spanned<Node>) -> Result<Value, Mistake> {
        let value = node::typed(document, node, self.params[index].kind, &[])?;
        if self.glob_params.contains(&index) {
            compile::globs(document, node, &value)?;
        }
        Ok(value)
    }

    /// Runs the rule on one file, or on the input. Returns how many rows it saw, or `None` if it does not apply.
    pub fn run(
        &self,
        tables: &dyn Tables,
        params: &[Value],
        file: FileId,
        report: &mut dyn FnMut(Hit),
    ) -> Option<usize> {
        let no_row = Row { values: Vec::new(), mark: None };
        let outside = Context { tables, params, file, it: &no_row, row: &no_row };
        if !self.guard.holds(&outside) {
            return None;
        }
        let rows: Rows = match self.each {
            Each::Table(table) => tables.rows(table, file),
            Each::Param(index) => Box::new(
                params[index].items().iter().map(|item| Row { values: vec![item.clone()], mark: None }),
            ),
        };
        let test = |row: &Row| {
            let context = Context { it: row, row, ..outside };
            if self.condition.holds(&context) {
                report(self.hit(&context));
            }
        };
        Some(rows.inspect(test).count())
    }

    fn hit(&self, context: &Context) -> Hit {
        let wording = |choices: &[(Condition, Template)]| {
            choices
                .iter()
                .find(|(when, _)| when.holds(context))
                .map(|(_, text)| text.render(context))
                .unwrap_or_default()
        };
        let mark = context.it.mark.clone();
        let marked =
            || mark.as_ref().map(|mark| mark.text[mark.culprit.clone()].to_string()).unwrap_or_default();
        let level = if self.warn_where.holds(context) { Level::Warning } else { self.level };
        Hit {
            level: (!self.unchecked_where.holds(context)).then_some(level),
            subject: self.subject.as_ref().map_or_else(marked, |subject| subject.render(context)),
            message: wording(&self.messages),
            help: wording(&self.helps),
            mark,
        }
    }
}

impl Param {
    fn load(document: &Document, name: &str, syntax: &ParamSyntax) -> Result<Self, Mistake> {
        let kind = match syntax.kind {
            ParamType::Boolean => Type::Bool,
            ParamType::Integer => Type::Integer,
            ParamType::String => Type::Text,
            ParamType::Version => Type::Version,
            ParamType::Integers => Type::Integers,
            ParamType::Strings => Type::Texts,
        };
        let default = syntax
            .default
            .as_ref()
            .map_or(Ok(Value::Absent), |node| node::typed(document, node, kind, &[]))?;
        Ok(Self { name: name.into(), kind, default })
    }
}

impl Each {
    fn load(document: &Document, each: &Spanned<String>, params: &[Param]) -> Result<(Self, Shape), Mistake> {
        let Some(name) = each.get_ref().strip_prefix("param.") else {
            let table = compile::table_named(document, each.get_ref(), each.span())?;
            return Ok((Self::Table(table), table.into()));
        };
        let index = compile::param_named(document, params, &name.replace('_', "-"), each.span())?;
        let columns = match params[index].kind {
            Type::Texts => &TEXT_ITEM,
            Type::Integers => &INTEGER_ITEM,
            _ => return Err(document.mistake(each.span(), "`each` needs a parameter that is a list")),
        };
        Ok((Self::Param(index), Shape { columns, has_file: false }))
    }
}
