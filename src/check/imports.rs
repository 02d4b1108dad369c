//! The part of `doctor` that is about imports: their verdicts, the real imports of `--probe`, and the repair.

use std::collections::{BTreeSet, HashSet};

use super::focus::Focus;
use super::result::{ImportVerdict, Report};
use crate::config::Config;
use crate::imports::{CauseKind, Import, Imports, Remedy, Verdict, system_packages};
use crate::input::environment::{Environment, SearchPath};
use crate::input::installed_path;
use crate::load_plan::Interpreter;
use crate::model::Level;
use crate::neighbours::ResolvedEnv;
use crate::probe::Importer;
use crate::repair::Repairer;
use crate::support::{ErrorKind, Unchecked, file_name, first_few};

pub struct Diagnosis<'a> {
    all: &'a ResolvedEnv,
    pub imports: Imports,
    /// `None` for wheels.
    repairer: Option<Repairer<'a>>,
    focus: Option<Focus<'a>>,
}

impl<'a> Diagnosis<'a> {
    /// `has_driver` says that NVIDIA's driver is taken to be there, whatever this machine has.
    pub fn new(
        all: &'a ResolvedEnv,
        environment: Option<(&'a Environment, &SearchPath)>,
        has_driver: bool,
        unchecked: &mut Unchecked,
    ) -> Self {
        let interpreter =
            environment.map_or_else(Interpreter::for_wheels, |(environment, path)| Interpreter {
                python: environment.python(),
                search_path: path.folders.iter().map(|folder| installed_path(folder)).collect(),
                system: Some(&environment.system),
                has_import_hooks: path.has_import_hooks,
            });
        let mut imports = Imports::of(all, &interpreter, has_driver || environment.is_none(), unchecked);
        if let Some((environment, _)) = environment {
            let failing = imports
                .all
                .iter_mut()
                .filter(|import| import.fails_with.is_none() && import.verdict() == Verdict::Fails);
            let causes = failing.flat_map(|import| &mut import.causes);
            let lacking = causes.filter(|cause| cause.kind == CauseKind::Library);
            system_packages::reinstall_deleted(&environment.system.files, lacking.collect());
        }
        let repairer = environment.map(|(environment, _)| Repairer::new(all, environment, &imports));
        for import in &mut imports.all {
            let of_causes = import.causes.iter_mut().map(|each| (&mut each.remedies, &mut each.conflict));
            let of_shortfalls =
                import.shortfalls.iter_mut().map(|each| (&mut each.remedies, &mut each.conflict));
            for (remedies, conflict) in of_causes.chain(of_shortfalls) {
                match &repairer {
                    Some(repairer) => *conflict = repairer.vet(remedies),
                    None => remedies.clear(),
                }
            }
        }
        Self { all, imports, repairer, focus: None }
    }

    pub fn focus_on(&mut self, focus: Option<Focus<'a>>) {
        self.focus = focus;
        if let Some(focus) = focus {
            self.imports.all.iter_mut().for_each(|import| focus.narrow(import));
        }
    }

    pub fn probe(
        &mut self,
        environment: Option<&Environment>,
        input: &str,
        config: &Config,
        unchecked: &mut Unchecked,
    ) {
        let Some(settings) = &config.probe else { return };
        let python = environment
            .and_then(Environment::program)
            .ok_or("--probe needs an environment of this machine, with its interpreter".to_string());
        let outcome = python.and_then(|python| {
            let importer = Importer::new(python, settings, &config.limits)?;
            self.imports
                .all
                .iter_mut()
                .try_for_each(|import| importer.import(&import.module).map(|real| import.real = Some(real)))
        });
        if let Err(reason) = outcome {
            unchecked.refuse(input, None, ErrorKind::CannotProbe.because(reason));
        }
    }

    /// Adds the verdicts, and the repair of the distributions that have an error. Under a focus, a user has
    /// met the fault, so one that is only a warning is repaired too.
    pub fn complete(&self, report: &mut Report) {
        let set = self.all.set();
        if let Some(focus) = self.focus {
            report.findings.retain(|finding| finding.is_about_import || focus.has(finding));
        }
        let errors =
            report.findings.iter().filter(|finding| finding.level == Level::Error || self.focus.is_some());
        let faulty = HashSet::<_>::from_iter(errors.map(|finding| &finding.input));
        let is_due = |import: &&Import| {
            faulty.contains(&set[import.distribution].package.name) && import.verdict() != Verdict::Works
        };
        let due = Vec::from_iter(self.imports.all.iter().filter(is_due));
        let has_failure_to_repair =
            due.iter().any(|import| import.verdict() == Verdict::Fails && import.remedies().next().is_some());
        let (mut of_imports, mut left) = (Vec::new(), BTreeSet::new());
        for import in &due {
            for remedy in import.remedies() {
                // An index may have no release that fits, and the installer would then repair nothing.
                let can_wait = import.verdict() != Verdict::Fails && matches!(remedy, Remedy::Reconcile(_));
                if can_wait && has_failure_to_repair {
                    left.insert(import.module.as_str());
                } else {
                    of_imports.push(remedy);
                }
            }
        }
        let damaged = set.distributions().filter(|(_, each)| {
            self.focus.is_none()
                && faulty.contains(&each.package.name)
                && each.lost_libraries().next().is_some()
        });
        let of_damage = Vec::from_iter(damaged.map(|(id, _)| Remedy::Reinstall(id)));
        if let Some(repairer) = &self.repairer {
            let repair = repairer.repair(of_imports.into_iter().chain(&of_damage));
            (report.repair, report.repair_notes) = (repair.commands, repair.notes);
        }
        report.repair_notes.extend(due.iter().copied().filter_map(hidden_fault));
        if !left.is_empty() {
            let modules = first_few(&Vec::from_iter(left), 3);
            let note =
                format!("What fails comes first. For {modules}, run `elfcheck doctor` again afterwards.");
            report.repair_notes.push(note);
        }
        // The help of a finding has these already.
        let helps = HashSet::<_>::from_iter(report.findings.iter().map(|finding| &finding.help.advice));
        report.repair_notes.retain(|note| !helps.contains(note));
        let is_shown = |import: &&Import| {
            self.focus.is_none() || !import.causes.is_empty() || !import.shortfalls.is_empty()
        };
        report.imports =
            self.imports.all.iter().filter(is_shown).map(|import| self.verdict(import)).collect();
    }

    fn verdict(&self, import: &Import) -> ImportVerdict {
        let (set, verdict) = (self.all.set(), import.verdict());
        let package = &set[import.distribution].package;
        let subjects =
            import.causes.iter().filter(|cause| verdict == Verdict::Fails || cause.is_damage()).flat_map(
                |cause| {
                    let library = cause.library.map(|library| set[library].path.as_str());
                    cause
                        .names
                        .iter()
                        .map(String::as_str)
                        .chain(cause.path.as_deref().map(file_name))
                        .chain(library)
                },
            );
        ImportVerdict {
            module: import.module.clone(),
            distribution: package.metadata.name.clone(),
            verdict,
            fails_with: import.fails_with.clone().filter(|_| verdict == Verdict::Fails),
            really_imports: import.real.as_ref().map(Result::is_ok),

            subjects: subjects
                .map(Into::into)
                .chain(import.shortfalls.iter().flat_map(|each| each.names.clone()))
                .collect(),
        }
    }
}

/// A note on an import that fails with another, and would still fail after that one's repair.
fn hidden_fault(import: &Import) -> Option<String> {
    let other = import.fails_with.as_ref().filter(|_| import.verdict() == Verdict::Fails)?;
    let mut own = import.causes.iter().filter(|cause| cause.owner == import.distribution);
    let unrepaired = own.find(|cause| cause.remedies.is_empty())?;
    let unknown = "No command is known that repairs it. Run `elfcheck doctor` again to see it.";
    let help = unrepaired.conflict.as_deref().unwrap_or(unknown);
    Some(format!("import {} has a fault of its own behind that of {other}. {help}", import.module))
}
