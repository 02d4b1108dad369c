//! The pipeline of `why`: the symptoms that a log shows, each with what its rule says.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;

use crate::lint::rule::{Rule, RuleSet};
use crate::lint::table::Captured;
use crate::support::sentence;

#[derive(Serialize)]
pub struct Explanation {
    pub rule: String,
    /// The words of the log that matched.
    pub text: String,
    pub message: String,
    pub help: String,
    #[serde(skip)]
    pub captured: Captured,
    /// The kind of import fault that shows itself so.
    #[serde(skip)]
    pub fault: Option<String>,
}

/// In the order of the log, and each once.
pub fn explain(log: &str, rules: &RuleSet) -> Vec<Explanation> {
    let log = plain(log);
    let all = rules.iter().flat_map(|rule| of_rule(&log, rule)).sorted_by_key(|(start, _)| *start);
    all.map(|(_, each)| each).unique_by(|each| (each.rule.clone(), each.message.clone())).collect()
}

/// Where several of a rule's texts match at one place, the first counts.
fn of_rule(log: &str, rule: &Rule) -> Vec<(usize, Explanation)> {
    let (mut found, mut ends) = (Vec::new(), BTreeMap::new());
    for symptom in rule.symptoms() {
        let mut answers = HashMap::new();
        for (place, captured) in symptom.patterns.iter().flat_map(|pattern| pattern.find(log)) {
            if ends.range(..place.end).next_back().is_some_and(|(_, end)| *end > place.start) {
                continue;
            }
            let is_explained = *answers.entry(captured).or_insert_with_key(|captured| {
                let Some([message, help]) = symptom.explain(captured) else { return false };
                let explanation = Explanation {
                    rule: rule.id.clone(),
                    text: Vec::from_iter(log[place.clone()].split_whitespace()).join(" "),
                    message: message.unwrap_or_else(|| sentence(&rule.summary)),
                    help: help.or_else(|| rule.plain_help()).unwrap_or_default(),
                    captured: captured.clone(),
                    fault: symptom.fault.clone(),
                };
                found.push((place.start, explanation));
                true
            });
            ends.extend(is_explained.then_some((place.start, place.end)));
        }
    }
    found
}

/// Drops what terminals and notebooks add: colours, also where their escape character is spelt out or lost,
/// the frames of boxes, and the spaces around line ends, which a notebook's JSON spells `\n`.
fn plain(log: &str) -> String {
    let replace = |text: &str, pattern: &str, with: &str| {
        Regex::new(pattern).expect("the pattern is valid").replace_all(text, with).into_owned()
    };
    let text =
        replace(log, r"\x1b\[[0-9;?]*[A-Za-z]|(\\u001[bB]|\\x1[bB]|\\033|\^\[|[␛\u{fffd}])?\[[0-9;]+m", "");
    replace(&text, r"[ \t│┃]*(\r\n?|\n|(\\r)?\\n)[ \t│┃]*", "\n")
}
