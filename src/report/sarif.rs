//! SARIF 2.1.0, with what GitHub's code scanning needs beyond the standard.

use std::collections::HashMap;
use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::json::pretty;
use crate::lint::{Report, RuleText};
use crate::read::model::Finding;
use crate::support::{printable, without_versions};

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    version: &'a str,
    runs: [SarifRun<'a>; 1],
}

#[derive(Serialize)]
struct SarifRun<'a> {
    tool: Value,
    invocations: Value,
    #[serde(serialize_with = "results")]
    results: &'a Report,
}

/// One at a time, since a `Value` takes ten times the room of its text.
fn results<S: Serializer>(report: &&Report, serializer: S) -> Result<S::Ok, S::Error> {
    let anchor = anchor(report.config.as_deref());
    let mut occurrences = HashMap::new();
    let result = |finding: &Finding| {
        let hash = fingerprint(finding);
        let occurrence = occurrences.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        json!({
            "ruleId": finding.rule,
            "ruleIndex": report.rules.iter().position(|rule| rule.id == finding.rule),
            "level": finding.level,
            "message": message(&format!("{}: {}. {}", finding.place(), finding.message, finding.help)),
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": anchor },
                "region": { "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1 },
            } }],
            "partialFingerprints": { "primaryLocationLineHash": format!("{hash:016x}:{occurrence}") },
        })
    };
    serializer.collect_seq(report.findings.iter().map(result))
}

pub fn render(report: &Report) -> String {
    let notifications = (report.unchecked.unreadable.iter().map(|note| ("error", note.sentence())))
        .chain(report.notices.iter().map(|notice| ("warning", notice.clone())))
        .chain(report.unchecked.skipped.iter().map(|note| ("note", note.sentence())))
        .chain(report.machine_account().map(|account| ("note", account)))
        .chain(
            report
                .copy_accounts()
                .into_iter()
                .chain(report.probe_accounts())
                .map(|lines| ("note", lines.join("; "))),
        )
        .map(|(level, text)| json!({ "level": level, "message": message(&text) }));
    let run = SarifRun {
        tool: json!({ "driver": {
            "name": "elfcheck",
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": report.rules.iter().map(descriptor).collect::<Vec<_>>(),
        } }),
        invocations: json!([{
            "executionSuccessful": report.unchecked.unreadable.is_empty(),
            "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
        }]),
        results: report,
    };
    pretty(&Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] })
}

fn descriptor(rule: &RuleText) -> Value {
    let docs = if rule.docs.is_empty() { &rule.summary } else { &rule.docs };
    let opening: String =
        docs.split("\n\n").next().unwrap_or(docs).replace('\n', " ").chars().take(1024).collect();
    json!({
        "id": rule.id,
        "shortDescription": { "text": rule.summary },
        "fullDescription": { "text": opening },
        "help": { "text": docs, "markdown": docs },
        "defaultConfiguration": { "level": rule.level },
    })
}

/// In a SARIF message, brackets make links, a backslash escapes them, and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = printable(text)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]")
        .replace('{', "{{")
        .replace('}', "}}");
    json!({ "text": escaped.trim_end() })
}

/// GitHub cannot point inside an archive, so results sit on a committed file,
/// named from the repository's root.
fn anchor(config: Option<&Path>) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let projects = here.ancestors().map(|folder| folder.join("pyproject.toml"));
    let mut candidates =
        config.map(Path::to_path_buf).into_iter().chain(projects).filter_map(|path| path.canonicalize().ok());
    let path = candidates.find_map(|path| Some(path.strip_prefix(root).ok()?.to_string_lossy().into_owned()));
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.as_deref().unwrap_or("pyproject.toml").bytes().map(encode).collect()
}

/// FNV-1a, because the standard library's hash may change between releases.
fn fingerprint(finding: &Finding) -> u64 {
    let distribution =
        finding.distribution.as_deref().unwrap_or_default().to_ascii_lowercase().replace(['_', '.'], "-");
    let file = without_versions(finding.file.as_deref().unwrap_or_default());
    let identity = [finding.rule.clone(), distribution, file, without_versions(&finding.subject)].join("\0");
    identity
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
