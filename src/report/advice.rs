//! What is said under a group of findings, and the config that would accept them.

use std::collections::BTreeSet;

use super::groups::repeats;
use crate::lint::Report;
use crate::read::model::{ConfigItem, Finding, Level};
use crate::support::{gather, quote};

pub const IF_INTENDED: &str = "If this is intended, add to elfcheck.toml";

/// Items for one of the config's lists. Those of many groups make one line, since TOML takes a key once.
pub struct Suppression<'a> {
    /// The sentence up to the config's line.
    pub lead: &'a str,
    pub key: &'static str,
    items: Vec<String>,
}

impl Suppression<'_> {
    pub fn in_one_line(&self) -> String {
        format!("{}: {} = [{}]", self.lead, self.key, self.items.join(", "))
    }
}

impl Report {
    /// The lines still hold untrusted text.
    pub(super) fn advice(&self, group: &[&Finding], word: fn(&Suppression) -> String) -> Vec<String> {
        let help = &group[0].help;
        let way_out = self.way_out(group).map_or_else(|| help.way_out.clone(), |way_out| word(&way_out));
        let own = [help.advice.clone(), help.build.clone(), help.fix.clone(), way_out]
            .into_iter()
            .filter(|line| !line.is_empty());
        own.chain(repeats(group)).collect()
    }

    /// The config lines that would accept every group that can be accepted.
    pub(super) fn snippet(&self, groups: &[Vec<&Finding>]) -> Vec<String> {
        let ways = groups.iter().filter_map(|group| self.way_out(group)).map(|way| (way.key, way.items));
        let list = |(key, items): (&str, Vec<Vec<String>>)| {
            let items = BTreeSet::from_iter(items.concat());
            quote::config_list(key, &if key == "external" { with_any_version(&items) } else { items })
        };
        gather(ways).into_iter().flat_map(list).collect()
    }

    fn way_out<'a>(&self, group: &[&'a Finding]) -> Option<Suppression<'a>> {
        let first = group[0];
        if first.help.way_out.is_empty() {
            // The reader of a diagnosis has no config, and no link line to change.
            let is_due = first.level == Level::Warning && self.doctor.is_none();
            return is_due.then(|| Suppression { lead: IF_INTENDED, key: "ignore", items: ignores(group) });
        }
        let ConfigItem { lead, key, .. } = first.help.config_item.as_ref()?;
        let all = group.iter().filter_map(|finding| finding.help.config_item.as_ref());
        let items = BTreeSet::from_iter(all.filter(|each| each.key == *key).map(|each| each.item.clone()));
        Some(Suppression { lead, key, items: items.into_iter().collect() })
    }
}

/// One glob for a library that is needed in several versions. The items are TOML strings.
fn with_any_version(items: &BTreeSet<String>) -> BTreeSet<String> {
    let stems =
        gather(items.iter().map(|item| (item.split_once(".so.").map_or(&**item, |(stem, _)| stem), item)));
    let item = |(stem, versions): (&str, Vec<&String>)| match versions[..] {
        [only] => only.clone(),
        _ => format!("{stem}.so.*\""),
    };
    stems.into_iter().map(item).collect()
}

/// One for each rule of the group, as narrow as its findings allow.
fn ignores(group: &[&Finding]) -> Vec<String> {
    let ignore = |(rule, findings): (&String, Vec<&Finding>)| {
        let shared = |key: &str, read: fn(&Finding) -> Option<&str>| {
            let value = read(findings[0]).filter(|value| !value.is_empty())?;
            findings
                .iter()
                .all(|other| read(other) == Some(value))
                .then(|| format!(", {key} = {}", quote::for_config(value)))
        };
        let scope = shared("subject", |finding| Some(&finding.subject))
            .or_else(|| shared("file", |finding| finding.file.as_deref()));
        format!("{{ rule = \"{rule}\"{}, reason = \"intended\" }}", scope.unwrap_or_default())
    };
    gather(group.iter().map(|finding| (&finding.rule, *finding))).into_iter().map(ignore).collect()
}
