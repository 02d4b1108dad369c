//! The rules of one run: the built-in files, and the user's.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::cases::load_with_cases;
use super::loaded::Rule;
use crate::support::document::{Document, Mistake};

/// The name and text of each file in `rules/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

pub struct RuleSet {
    /// In the order of their ids.
    pub rules: Vec<Rule>,
}

impl RuleSet {
    pub fn load(user_paths: &[PathBuf]) -> Result<Self, Mistake> {
        let mut documents: Vec<_> = BUILT_IN.iter().map(|(name, text)| Document::new(name, text)).collect();
        for path in user_paths {
            for document in read_rules(path)? {
                // A config and a flag may name the same file.
                if documents[BUILT_IN.len()..].iter().all(|known| known.text() != document.text()) {
                    documents.push(document);
                }
            }
        }
        let mut rules: Vec<Rule> = Vec::new();
        for document in &documents {
            let (rule, _) = load_with_cases(document)?;
            if let Some(first) = rules.iter().position(|known| known.id == rule.id) {
                let message = format!("the rule id `{}` is taken by {}", rule.id, documents[first].name);
                return Err(document.mistake_at_word(0, &rule.id, message));
            }
            rules.push(rule);
        }
        rules.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { rules })
    }

    /// `locate` turns the complaint about an unknown id into a mistake at the right place.
    pub fn find(&self, id: &str, locate: impl FnOnce(String) -> Mistake) -> Result<&Rule, Mistake> {
        let unknown =
            || locate(format!("unknown rule id `{id}`")).suggest(id, self.rules.iter().map(|rule| &*rule.id));
        self.rules.iter().find(|rule| rule.id == id).ok_or_else(unknown)
    }
}

/// One rule file, or every `.toml` file under a folder.
pub fn read_rules(path: &Path) -> Result<Vec<Document>, Mistake> {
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
        return Err(format!("{} holds no rule file", path.display()).into());
    }
    Ok(documents)
}
