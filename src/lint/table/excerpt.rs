//! The short listing of dynamic entries that a finding is shown over.

use foldhash::HashMap;

use super::schema::Mark;
use crate::read::elf::Elf;
use crate::read::model::Excerpt;
use crate::support::{end_of, escaped, start_of};

const CONTEXT_LINES: usize = 2;
const CONTEXT_BYTES: usize = 160;

/// A file's entries, each after its tag.
pub struct Listing<'a> {
    lines: Vec<(&'a str, &'a str)>,
    /// The first position of each needed name, since a file can have a finding for each of thousands.
    needed: HashMap<&'a str, usize>,
}

impl<'a> Listing<'a> {
    pub fn of(elf: &'a Elf) -> Self {
        let tagged = [("SONAME", &elf.soname), ("RPATH", &elf.rpath), ("RUNPATH", &elf.runpath)];
        let tagged = tagged.into_iter().filter_map(|(tag, text)| Some((tag, text.as_deref()?)));
        let names = elf.needed.iter().map(String::as_str);
        Self {
            lines: names.clone().map(|name| ("NEEDED", name)).chain(tagged).collect(),
            needed: names.enumerate().rev().map(|(place, name)| (name, place)).collect(),
        }
    }

    pub fn excerpt(&self, mark: &Mark) -> Excerpt {
        let lines = &self.lines;
        let place = match mark.label {
            "NEEDED" => self.needed.get(&*mark.text).copied(),
            label => (0..lines.len()).rev().take(3).find(|&at| lines[at] == (label, &*mark.text)),
        };
        let Some(at) = place else { return between(&[], mark, &[]) };
        let after = &lines[at + 1..lines.len().min(at + 1 + CONTEXT_LINES)];
        between(&lines[at.saturating_sub(CONTEXT_LINES)..at], mark, after)
    }
}

fn between(before: &[(&str, &str)], mark: &Mark, after: &[(&str, &str)]) -> Excerpt {
    let start = |text: &str| escaped(start_of(text, CONTEXT_BYTES));
    let listing = |lines: &[(&str, &str)]| -> String {
        lines.iter().map(|(label, text)| format!("{label:<8} {}\n", start(text))).collect()
    };
    let (left, right) = (&mark.text[..mark.culprit.start], &mark.text[mark.culprit.end..]);
    let left = escaped(end_of(left, CONTEXT_BYTES));
    let lead = format!("{}{:<8} {left}", listing(before), mark.label);
    let culprit = start(&mark.text[mark.culprit.clone()]);
    let text = format!("{lead}{culprit}{}\n{}", start(right), listing(after));
    // The pieces were escaped apart, and could spell a runner command together.
    Excerpt { text: text.replace("##[", "# ["), culprit: lead.len()..lead.len() + culprit.len() }
}
