//! The config, each of its overrides, and the flags are layers. A file's settings merge the layers that
//! apply.

use std::cell::OnceCell;

use super::glob_index::GlobIndex;
use super::ignore::Ignore;
use super::options::Scoped;
use crate::lint::rule::node;
use crate::lint::rule::{Rule, RuleSet};
use crate::read::model::{Expectations, Finding, Level, Value};
use crate::support::{Document, Pattern, UsageError};

pub struct Layer {
    pub wheel: Option<Pattern>,
    pub file: Option<Pattern>,
    pub expect: Expectations,
    pub ignores: Vec<Ignore>,
    pub is_from_flags: bool,
    pub is_from_auditwheel: bool,
    /// The layer changes the facts that rules see, and not only the levels of their findings.
    pub shapes_tables: bool,
    pub(super) levels: Vec<(String, Level)>,
    external: Vec<Pattern>,
    /// Built on first use, after the flags have changed the ignores.
    ignore_index: OnceCell<GlobIndex>,
    external_index: GlobIndex,
    params: Vec<(String, usize, Value)>,
}

pub struct Layers {
    /// Weakest first.
    pub all: Vec<Layer>,
    by_file: GlobIndex,
}

#[derive(Default)]
pub struct Settings<'a> {
    pub expect: Expectations,
    params: Vec<&'a (String, usize, Value)>,
}

impl Layer {
    /// `source` is the config, and where the choices start in it. It is `None` for flags.
    pub(super) fn new(
        choices: &Scoped,
        rules: &RuleSet,
        source: Option<(&Document, usize)>,
    ) -> Result<Self, UsageError> {
        let locate = |id: &str, message: String| match source {
            Some((document, start)) => document.error_at_word(start, id, message),
            None => message.into(),
        };
        for id in
            choices.warn.iter().chain(&choices.deny).chain(choices.ignore.iter().map(|ignore| &ignore.0.rule))
        {
            rules.find(id, |message| locate(id, message))?;
        }
        if let Some(id) = choices.warn.iter().find(|id| choices.deny.contains(id)) {
            return Err(locate(id, format!("`{id}` is under both warn and deny")));
        }
        let mut params = Vec::new();
        if let Some(((document, _), by_rule)) = source.zip(choices.params.as_ref()) {
            for (id, values) in node::entries(document, by_rule)? {
                // Reading turned the underscores in keys into hyphens, and a user's rule id may have some.
                let written =
                    rules.iter().map(|rule| &rule.id).find(|known| known.replace('_', "-") == *id.get_ref());
                let rule = rules.find(written.unwrap_or(id.get_ref()), |message| {
                    document.usage_error(id.span(), message)
                })?;
                let values = rule.read_params(document, values)?;
                params.extend(values.into_iter().map(|(index, value)| (rule.id.clone(), index, value)));
            }
        }
        let levels = [(&choices.warn, Level::Warning), (&choices.deny, Level::Error)];
        Ok(Self {
            wheel: None,
            file: None,
            expect: choices.expect.clone(),
            is_from_flags: source.is_none(),
            is_from_auditwheel: choices.is_from_auditwheel,
            shapes_tables: !params.is_empty() || !choices.expect.describe().is_empty(),
            ignores: choices.ignore.to_vec(),
            levels: levels
                .into_iter()
                .flat_map(|(ids, level)| ids.iter().map(move |id| (id.clone(), level)))
                .collect(),
            external: choices.external.to_vec(),
            ignore_index: OnceCell::new(),
            external_index: GlobIndex::new(choices.external.iter().map(|glob| vec![glob])),
            params,
        })
    }

    pub fn level(&self, rule: &str) -> Option<Level> {
        self.levels.iter().rfind(|(id, _)| id == rule).map(|(_, level)| *level)
    }

    pub fn vouches_for(&self, library: &str) -> bool {
        self.external_index
            .candidates(&[library])
            .into_iter()
            .any(|index| self.external[index].matches_path(library))
    }

    /// The indexes of the ignores that match a finding, as one of this rule on this subject.
    pub fn ignores_of(&self, finding: &Finding, rule: &str, subject: &str) -> Vec<usize> {
        let index = self.ignore_index.get_or_init(|| GlobIndex::new(self.ignores.iter().map(Ignore::globs)));
        let mut indexes = index.candidates(&[finding.file.as_deref().unwrap_or_default(), subject]);
        indexes.retain(|&index| self.ignores[index].matches(finding, rule, subject));
        indexes
    }

    /// Whether the layer could apply to some file of this input.
    pub fn applies_within(&self, input: &str) -> bool {
        self.wheel.as_ref().is_none_or(|wheel| wheel.matches_path(input))
    }

    fn applies(&self, input: &str, file: Option<&str>) -> bool {
        self.applies_within(input)
            && self.file.as_ref().is_none_or(|glob| file.is_some_and(|file| glob.matches_path(file)))
    }
}

impl Layers {
    pub(super) fn new(all: Vec<Layer>) -> Self {
        Self { by_file: GlobIndex::new(all.iter().map(|layer| Vec::from_iter(&layer.file))), all }
    }

    /// Each with its index.
    pub fn applying(&self, input: &str, file: Option<&str>) -> Vec<(usize, &Layer)> {
        let candidates = self.by_file.candidates(file.as_slice()).into_iter();
        candidates.map(|at| (at, &self.all[at])).filter(|(_, layer)| layer.applies(input, file)).collect()
    }
}

impl<'a> FromIterator<&'a Layer> for Settings<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Layer>>(layers: I) -> Self {
        let mut settings = Self::default();
        for layer in layers {
            settings.expect.stack(&layer.expect);
            settings.params.extend(&layer.params);
        }
        settings
    }
}

impl Settings<'_> {
    pub fn params(&self, rule: &Rule) -> Vec<Value> {
        let mut values = rule.default_params();
        for (_, index, value) in self.params.iter().filter(|(id, ..)| *id == rule.id) {
            values[*index] = value.clone();
        }
        values
    }
}
