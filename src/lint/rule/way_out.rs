//! A rule's `way-out`: how to accept its finding in the config.

use toml::Spanned;

use super::condition::Template;
use super::node::{self, TomlNode};
use crate::read::model::{ConfigItem, Help};
use crate::support::{Document, UsageError, quote};

/// A `condition` follows "If".
pub enum WayOut {
    Sentence(Template),
    External { condition: String, library: Template },
    Ignore { condition: String, rule: String, reason: String },
}

impl WayOut {
    pub fn load(
        document: &Document,
        node: &Spanned<TomlNode>,
        rule: &str,
        compile: impl Fn(&Spanned<String>) -> Result<Template, UsageError>,
    ) -> Result<Self, UsageError> {
        let text = |node| node::text(document, node).map(String::from);
        let template = |node| compile(&Spanned::new(Spanned::span(node), text(node)?));
        let TomlNode::Table(entries) = node.get_ref() else { return template(node).map(Self::Sentence) };
        node::refuse_other_keys(document, entries, &["if", "external", "ignore"])?;
        match ["if", "external", "ignore"].map(|key| node::lookup(entries, key)) {
            [Some(condition), Some(library), None] => {
                Ok(Self::External { condition: text(condition)?, library: template(library)? })
            }
            [Some(condition), None, Some(reason)] => {
                Ok(Self::Ignore { condition: text(condition)?, rule: rule.into(), reason: text(reason)? })
            }
            _ => {
                document.refuse(node.span(), "a `way-out` table has `if`, and either `external` or `ignore`")
            }
        }
    }

    /// A help that has only this.
    pub fn help(&self, subject: &str, render: impl Fn(&Template) -> String) -> Help {
        let (condition, key, item) = match self {
            Self::Sentence(text) => return Help { way_out: render(text), ..Help::default() },
            Self::External { condition, library } => {
                (condition, "external", quote::for_config(&render(library)))
            }
            Self::Ignore { condition, rule, reason } => {
                let (subject, reason) =
                    (quote::for_config(subject), serde_json::Value::from(reason.as_str()));
                (
                    condition,
                    "ignore",
                    format!("{{ rule = \"{rule}\", subject = {subject}, reason = {reason} }}"),
                )
            }
        };
        let lead = format!("If {condition}, add to elfcheck.toml");
        let way_out = format!("{lead}: {key} = [{item}]");
        Help { way_out, config_item: Some(ConfigItem { lead, key, item }), ..Help::default() }
    }
}
