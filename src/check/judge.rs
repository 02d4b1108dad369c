//! Runs the rules over an input, under the config's levels and ignores.

use std::collections::HashSet;

use super::result::{Checked, Report, RuleText};
use crate::config::{Config, Layer, Settings};
use crate::model::FileId;
use crate::model::expect::Expectations;
use crate::model::finding::{Finding, Level};
use crate::rule::{Hit, Rule};
use crate::supply::Subject;
use crate::support::error::Obstacle;
use crate::support::gaps::{Gaps, Skip};
use crate::table::{self, Knowledge, Scope};

pub struct Judge<'a> {
    config: &'a Config,
    report: Report,
    used_layers: HashSet<usize>,
    /// By layer, and place in the layer.
    used_ignores: HashSet<(usize, usize)>,
}

/// A hit, with the rule that made it and the file that it is about.
struct Placed<'a> {
    rule: &'a Rule,
    file: Option<FileId>,
    hit: Hit,
}

impl<'a> Judge<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            report: Report { notices: config.notices.clone(), ..Report::default() },
            used_layers: HashSet::new(),
            used_ignores: HashSet::new(),
        }
    }

    pub fn judge(&mut self, known: &Knowledge, gaps: &mut Gaps) {
        let (config, facts) = (self.config, known.subject);
        let input = &facts.package().name;
        let files: Vec<_> = facts.ids();
        let settings = config.settings(input, None);
        let mut expectations = settings.expect.describe();
        let mut hits = Vec::new();
        let mut rows_seen = vec![None; config.rules.rules.len()];
        self.run(known, &files, None, &settings, &mut hits, &mut rows_seen);
        for (index, file) in facts.files() {
            let settings = config.settings(input, Some(&file.path));
            self.run(known, &files, Some(index), &settings, &mut hits, &mut rows_seen);
            for expectation in settings.expect.describe() {
                if !expectations.contains(&expectation) {
                    expectations.push(expectation);
                }
            }
        }
        for (number, layer) in config.layers.iter().enumerate() {
            let matched: Vec<_> = files
                .iter()
                .copied()
                .filter(|&file| layer.applies(input, Some(&facts.links.set()[file].path)))
                .collect();
            if !matched.is_empty() {
                self.used_layers.insert(number);
                hits.extend(self.run_for_file_override(known, &matched, layer));
            }
        }
        let idle = config.rules.rules.iter().zip(rows_seen).filter(|(_, rows)| *rows == Some(0));
        for note in idle.filter_map(|(rule, _)| rule.when_empty.as_ref()) {
            gaps.skip(input, None, Skip::IdleRule, note);
        }

        hits.sort_by_key(|placed| placed.file);
        let mut said = HashSet::new();
        for placed in hits {
            if said.insert((
                &placed.rule.id,
                placed.file,
                placed.hit.subject.clone(),
                placed.hit.message.clone(),
            )) {
                self.record(facts, placed, gaps);
            }
        }
        let files = facts.files().map(|(_, file)| file.path.clone()).collect();
        self.report.checked.push(Checked {
            input: input.clone(),
            kind: facts.package().kind,
            files,
            expectations,
        });
    }

    /// Runs the rules of one file, or those of the whole input.
    fn run(
        &self,
        known: &Knowledge,
        files: &[FileId],
        file: Option<FileId>,
        settings: &Settings,
        hits: &mut Vec<Placed<'a>>,
        rows_seen: &mut [Option<usize>],
    ) {
        let view = known.view(files, &settings.expect);
        let scope = if file.is_some() { Scope::File } else { Scope::Input };
        for (rule, seen) in
            self.config.rules.rules.iter().zip(rows_seen).filter(|(rule, _)| rule.scope() == scope)
        {
            let rows = rule.run(&view, &settings.params(rule), file.unwrap_or(files[0]), &mut |hit| {
                hits.push(Placed { rule, file: file.or(hit.mark.as_ref().and_then(|mark| mark.file)), hit });
            });
            *seen = rows.max(*seen);
        }
    }

    /// Holds the files of an override to its expectations as if they were a whole input, so that those
    /// cannot pass for lack of anything to check.
    fn run_for_file_override(&self, known: &Knowledge, files: &[FileId], layer: &Layer) -> Vec<Placed<'a>> {
        let Some(glob) = &layer.file else { return Vec::new() };
        let facts = known.subject;
        let mut settings =
            self.config.settings(&facts.package().name, Some(&facts.links.set()[files[0]].path));
        let in_force = std::mem::take(&mut settings.expect);
        let mut run = |expect| {
            settings.expect = expect;
            let mut hits = Vec::new();
            self.run(
                known,
                files,
                None,
                &settings,
                &mut hits,
                &mut vec![None; self.config.rules.rules.len()],
            );
            hits
        };
        let regardless = run(Expectations::default());
        let mut hits = run(Expectations {
            cuda_major: layer.expect.cuda_major.and(in_force.cuda_major),
            cudart: layer.expect.cudart.and(in_force.cudart),
            ..layer.expect.clone()
        });
        hits.retain(|placed| regardless.iter().all(|other| other.hit.message != placed.hit.message));
        for placed in hits.iter_mut().filter(|placed| placed.file.is_none()) {
            placed.hit.message += &format!(" (among the files that match {})", glob.as_str());
        }
        hits
    }

    fn record(&mut self, facts: Subject, Placed { rule, file, hit }: Placed, gaps: &mut Gaps) {
        let input = &facts.package().name;
        let file = file.map(|index| &facts.links.set()[index]);
        let path = file.map(|file| file.path.as_str());
        let finding = Finding {
            rule: rule.id.clone(),
            level: self.config.settings(input, path).level(rule).or(hit.level).unwrap_or(Level::Error),
            input: input.clone(),
            file: path.map(Into::into),
            subject: hit.subject,
            message: hit.message,
            help: hit.help,
            distribution: facts.package().wheel.distribution.clone(),
            excerpt: file.zip(hit.mark).map(|(file, mark)| table::excerpt(&file.elf, &mark)),
        };
        let layers = self.config.layers.iter().enumerate().filter(|(_, layer)| layer.applies(input, path));
        let ignores = layers.flat_map(|(number, layer)| {
            layer.ignores.iter().enumerate().map(move |(place, ignore)| ((number, place), ignore))
        });
        let matching: Vec<_> =
            ignores.filter(|(_, ignore)| ignore.matches(&finding)).map(|(key, _)| key).collect();
        if !matching.is_empty() {
            self.used_ignores.extend(matching);
            self.report.ignored += 1;
        } else if hit.level.is_some() {
            self.report.findings.push(finding);
        } else {
            let reason = format!("{} ({}). {}", finding.message, rule.id, finding.help);
            gaps.refuse(input, path, Obstacle::Undecided.because(reason));
        }
    }

    pub fn into_report(self, gaps: Gaps) -> Report {
        let Self { config, mut report, used_layers, used_ignores } = self;
        for (number, layer) in config.layers.iter().enumerate() {
            let globs: Vec<_> = layer.wheel.iter().chain(&layer.file).map(|glob| glob.as_str()).collect();
            if !globs.is_empty() && !used_layers.contains(&number) {
                report.notices.push(format!("the override for `{}` matched nothing", globs.join("` and `")));
                continue;
            }
            let unused = layer
                .ignores
                .iter()
                .enumerate()
                .filter(|(place, _)| !used_ignores.contains(&(number, *place)));
            report
                .notices
                .extend(unused.map(|(_, ignore)| format!("the ignore of {ignore} matched nothing")));
        }
        let text = |rule: &Rule| RuleText {
            id: rule.id.clone(),
            level: rule.level,
            summary: rule.summary.clone(),
            docs: rule.docs.clone(),
        };
        Report {
            gaps,
            rules: config.rules.rules.iter().map(text).collect(),
            config: config.path.clone(),
            ..report
        }
    }
}
