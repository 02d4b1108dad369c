//! The report for a terminal.

use std::cmp::Reverse;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Severity, SourceCode,
};

use super::advice::IF_INTENDED;
use crate::lint::Report;
use crate::read::model::{Finding, Level};
use crate::release::member_key;
use crate::support::{
    Choice, Unchecked, UsageError, end_of, file_name, first_few, gather, is_invisible, printable, start_of,
};

pub fn render(report: &Report, color: bool) -> String {
    let (groups, mut text) = (
        report.groups_beside_imports(),
        String::from_iter(report.copy_accounts().iter().map(|lines| account(lines) + "\n")),
    );
    text.extend(report.comparison_sections().iter().map(|section| section.text() + "\n"));
    let entries = across_inputs(report, &groups);
    // An entry of `doctor` can span distributions, so it names its own and gets no heading.
    let mut last_input = None;
    for (group, other_inputs) in &entries {
        let input = Some(&group[0].input).filter(|_| report.doctor.is_none());
        text.extend(input.filter(|_| input != last_input).map(|input| heading(input, color)));
        text += &entry(report, group, other_inputs, color);
        last_input = input;
    }
    text.extend(Some(report.import_lines()).filter(|lines| !lines.is_empty()).map(|lines| lines + "\n"));
    text.extend(report.gone_section().map(|section| section.text() + "\n"));
    let snippet = report.snippet(&groups);
    if !snippet.is_empty() {
        let is_project = report.config.as_ref().is_some_and(|path| path.ends_with("pyproject.toml"));
        text += &format!(
            "To accept what is intended, in {}:\n",
            if is_project { "[tool.elfcheck]" } else { "elfcheck.toml" }
        );
        text.extend(snippet.iter().map(|line| printable(&format!("  {line}")) + "\n"));
        text += "\n";
    }
    // The verdicts on imports take the place of the tally.
    let has_verdicts =
        !report.imports.is_empty() || report.findings.iter().any(|each| report.is_about_gpu_use(each));
    let tally = if has_verdicts { String::new() } else { tally(report) };
    let causes = (!has_verdicts && entries.len() < report.findings.len()).then_some(entries.len());
    text + &accounts(report) + &tally + &report.closing_line(causes) + "\n" + &report.repair_lines()
}

/// Each entry, with the other inputs that have the same one, as the wheels of one release do. The errors of
/// all inputs come first.
fn across_inputs<'a>(
    report: &Report,
    groups: &'a [Vec<&'a Finding>],
) -> Vec<(&'a [&'a Finding], Vec<&'a str>)> {
    let keyed = groups.iter().enumerate().map(|(place, group)| {
        let faults = group
            .iter()
            .map(|each| (&each.rule, each.level, each.file.as_deref().map(member_key), &each.message));
        (
            (report.doctor.is_some().then_some(place), &group[0].distribution, Vec::from_iter(faults)),
            &group[..],
        )
    });
    let entry = |(_, alike): (_, Vec<&'a [&'a Finding]>)| {
        (alike[0], Vec::from_iter(alike[1..].iter().map(|group| group[0].input.as_str())))
    };
    let entries = gather(keyed).into_iter().map(entry);
    let by_input = gather(
        entries
            .map(|entry| ((entry.0[0].level, report.doctor.is_none().then_some(&entry.0[0].input)), entry)),
    );
    by_input.into_iter().flat_map(|(_, entries)| entries).collect()
}

/// One line for each finding.
pub fn render_concise(report: &Report) -> String {
    let line = |finding: &Finding| {
        printable(&format!(
            "{}: {}[{}] {}",
            finding.place(),
            finding.level.name(),
            finding.rule,
            finding.message
        )) + "\n"
    };
    String::from_iter(
        report.copy_accounts().iter().map(|lines| account(lines)).chain(report.findings.iter().map(line)),
    ) + &accounts(report)
        + &fixable(report)
        + &report.closing_line(None)
        + "\n"
        + &report.repair_lines()
}

fn heading(input: &str, color: bool) -> String {
    let name = printable(input);
    if color { format!("\x1b[1;4m{name}\x1b[0m\n\n") } else { format!("{name}\n\n") }
}

fn account(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n  ") + "\n"
}

/// Everything but the findings: what was probed, the machine's settings, and what was not checked.
fn accounts(report: &Report) -> String {
    let mut text = String::from_iter(report.probe_accounts().iter().map(|lines| account(lines)));
    text.extend(report.machine_account().map(|account| printable(&account) + "\n"));
    text += &notes(&report.unchecked);
    text.extend(report.notices.iter().map(|notice| printable(&format!("warning: {notice}")) + "\n"));
    text.extend(report.notes().iter().map(|note| printable(&format!("note: {note}")) + "\n"));
    text
}

fn tally(report: &Report) -> String {
    let mut rules = gather(report.findings.iter().map(|finding| ((finding.level, &finding.rule), finding)));
    rules.sort_by_key(|((level, rule), findings)| (Reverse((*level, findings.len())), *rule));
    let line = |((level, rule), findings): &((Level, &String), Vec<_>)| {
        format!("{:>5} {:<7} {rule}\n", findings.len(), level.name())
    };
    let first = rules.first().filter(|_| report.doctor.is_none());
    let manual = first.map(|((_, rule), _)| format!("Each rule has a manual: `elfcheck explain {rule}`.\n"));
    String::from_iter(rules.iter().map(line)) + &fixable(report) + &manual.unwrap_or_default()
}

fn fixable(report: &Report) -> String {
    match (report.fixable(true), report.fixable(false)) {
        (0, 0) => String::new(),
        (safe, 0) => format!("`elfcheck fix` can fix {safe} of these.\n"),
        (0, more) => format!("`elfcheck fix --unsafe-fixes` can fix {more} of these.\n"),
        (safe, more) => {
            format!("`elfcheck fix` can fix {safe} of these, and with --unsafe-fixes {more} more.\n")
        }
    }
}

/// Of what was skipped for one reason, only the first is named. All that could not be checked is.
pub fn notes(unchecked: &Unchecked) -> String {
    let by_reason = gather(unchecked.skipped.iter().map(|note| (&note.reason, note)));
    let skipped = by_reason.iter().flat_map(|(_, notes)| match notes[..] {
        [first, _, _, _, ..] => {
            vec![format!("skipped: {} (and {} more like it)", first.sentence(), notes.len() - 1)]
        }
        _ => notes.iter().map(|note| format!("skipped: {}", note.sentence())).collect(),
    });
    let unreadable = unchecked.unreadable.iter().map(|note| format!("not checked: {}", note.sentence()));
    skipped.chain(unreadable).map(|line| printable(&line) + "\n").collect()
}

pub(super) fn entry(report: &Report, group: &[&Finding], other_inputs: &[&str], color: bool) -> String {
    let first = group[0];
    // The config at the report's end says how to accept any warning, so only a rule's own sentence is
    // repeated.
    let mut advice = report.advice(group, |way_out| match way_out.lead {
        IF_INTENDED => String::new(),
        lead => format!("{lead} the `{}` below.", way_out.key),
    });
    let names = Vec::from_iter(other_inputs.iter().map(|input| file_name(input)));
    advice.extend((!names.is_empty()).then(|| format!("the same in {}", first_few(&names, 1))));
    let help: Vec<_> = advice.iter().map(|line| printable(line)).collect();
    // A warning's message names what is at fault, and the room goes to the errors.
    let excerpt = first.excerpt.as_ref().filter(|_| first.level == Level::Error);
    let place = if report.doctor.is_some() { first.place() } else { first.file.clone().unwrap_or_default() };
    let mut diagnostic = MietteDiagnostic::new(printable(&first.message))
        .with_code(printable(format!("{}[{}] {place}", first.level.name(), first.rule).trim_end()))
        .with_severity(if first.level == Level::Error { Severity::Error } else { Severity::Warning });
    diagnostic.help = (!help.is_empty()).then(|| help.join("\n"));
    diagnostic.labels = excerpt.map(|excerpt| vec![LabeledSpan::underline(excerpt.culprit.clone())]);
    draw(diagnostic, excerpt.map(|excerpt| excerpt.text.clone()).unwrap_or_default(), color) + "\n"
}

/// A mistake in the flags, or in a config or rule file, shown over its source.
pub fn usage_error(usage_error: &UsageError, color: bool) -> String {
    let message = printable(&usage_error.message);
    let help = usage_error.help.as_deref().map(printable);
    let Some(place) = &usage_error.place else {
        return format!("error: {message}{}\n", help.map(|help| format!("; {help}")).unwrap_or_default());
    };
    // Each replacement keeps its length, so that the span still fits.
    let blank = |c: char| {
        if is_invisible(c) && !matches!(c, '\n' | '\t') { "?".repeat(c.len_utf8()) } else { c.into() }
    };
    let source = place.text.chars().map(blank).collect::<String>().replace("##[", "# [");
    let after = end_of(&source, source.len().saturating_sub(place.span.end));
    let span = start_of(&source, place.span.start).len()..source.len() - after.len();
    let mut diagnostic =
        MietteDiagnostic::new(message).with_code("error").with_label(LabeledSpan::underline(span));
    diagnostic.help = help;
    draw(diagnostic, NamedSource::new(printable(&place.file), source), color)
}

fn draw(diagnostic: MietteDiagnostic, source: impl SourceCode + 'static, color: bool) -> String {
    let theme = if color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    // Wrapping would break the lines that users copy, and let untrusted text start a line.
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .with_links(false)
        .with_context_lines(2);
    let fallback = format!("{}\n", diagnostic.message);
    let mut text = String::new();
    let drawn =
        handler.render_report(&mut text, miette::Report::new(diagnostic).with_source_code(source).as_ref());
    drawn.map_or(fallback, |()| text.replacen("\n\n", "\n", 1))
}
