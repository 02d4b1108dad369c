//! The rules of one run: the built-in files, and the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::cases::load_with_cases;
use super::loaded::Rule;
use crate::support::{Document, UsageError};

/// The name and text of each file in `rules/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The part of each that says which rows are findings. `build.rs` cuts it out.
const CONDITIONS: &[&str] = include!(concat!(env!("OUT_DIR"), "/rule_conditions.rs"));

pub struct RuleSet {
    /// In the order of their ids.
    pub rules: Vec<Rule>,
    pub notices: Vec<String>,
    /// A rule of the user's runs under `doctor`.
    pub has_users_doctor_rule: bool,
}

impl RuleSet {
    pub fn load(user_paths: &[PathBuf]) -> Result<Self, UsageError> {
        let mut documents: Vec<_> =
            BUILT_IN.iter().zip(CONDITIONS).map(|((name, _), test)| Document::new(name, test)).collect();
        for path in user_paths {
            for document in read_rules(path)? {
                // A config and a flag may name the same file.
                if documents[BUILT_IN.len()..].iter().all(|known| known.text() != document.text()) {
                    documents.push(document);
                }
            }
        }
        let (mut rules, mut notices) = (BTreeMap::<String, (usize, Rule)>::new(), Vec::new());
        for (index, document) in documents.iter().enumerate() {
            let rule = match BUILT_IN.get(index) {
                Some(&(_, text)) => Rule::compile(document)?.0.completed_by(text),
                None => load_with_cases(document)?.0,
            };
            let id = rule.id.clone();
            match rules.insert(id.clone(), (index, rule)) {
                Some((first, _)) if first < BUILT_IN.len() => {
                    notices.push(format!(
                        "{} replaces the built-in rule `{id}`; rename it to run both",
                        document.name
                    ));
                }
                Some((first, _)) => {
                    let message = format!("the rule id `{id}` is taken by {}", documents[first].name);
                    return Err(document.error_at_word(0, &id, message));
                }
                None => {}
            }
        }
        for (index, rule) in rules.values() {
            if let Some(id) = rule.covers.iter().find(|id| !rules.contains_key(*id)) {
                let usage_error = documents[*index].error_at_word(0, id, format!("unknown rule id `{id}`"));
                return Err(usage_error.suggest(id, rules.keys().map(String::as_str)));
            }
        }
        let users = rules.values().filter(|(index, _)| *index >= BUILT_IN.len());
        let has_users_doctor_rule =
            users.flat_map(|(_, rule)| &rule.checks).any(|check| check.doctor.is_some());
        Ok(Self {
            has_users_doctor_rule,
            rules: rules.into_values().map(|(_, rule)| rule).collect(),
            notices,
        })
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Rule> {
        self.rules.iter()
    }

    /// `locate` turns the complaint about an unknown id into a mistake at the right place.
    pub fn find(&self, id: &str, locate: impl FnOnce(String) -> UsageError) -> Result<&Rule, UsageError> {
        let unknown =
            || locate(format!("unknown rule id `{id}`")).suggest(id, self.rules.iter().map(|rule| &*rule.id));
        self.rules.iter().find(|rule| rule.id == id).ok_or_else(unknown)
    }
}

/// One rule file, or every `.toml` file under a folder.
pub fn read_rules(path: &Path) -> Result<Vec<Document>, UsageError> {
    if !path.is_dir() {
        return Ok(vec![Document::read(path)?]);
    }
    let mut documents = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if entry.path().extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("toml")) {
            documents.push(Document::read(entry.path())?);
        }
    }
    if documents.is_empty() {
        bail!("{} holds no rule file", path.display());
    }
    Ok(documents)
}
