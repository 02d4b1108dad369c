//! The steps of `doctor` that are about imports: the plan, the real imports of `--probe`, and the repair.

use std::collections::{BTreeSet, HashSet};

use crate::engine::imports::{
    FaultKind, Import, Imports, Inquiry, Remedy, Verdict, find_library, interpreter_fault, system_packages,
};
use crate::engine::load_plan::Interpreter;
use crate::engine::loader::Libc;
use crate::engine::neighbours::ResolvedEnv;
use crate::engine::repair::Repairer;
use crate::lint::config::Config;
use crate::lint::{ImportVerdict, Report};
use crate::probe::Importer;
use crate::read::input::environment::{Environment, SearchPath, is_notebook};
use crate::read::input::installed_path;
use crate::read::model::{Level, Stops};
use crate::support::{ShellCommand, first_few, quote};

pub fn plan_imports(
    all: &ResolvedEnv,
    environment: Option<(&Environment, &SearchPath)>,
    inquiry: &Inquiry,
) -> Imports {
    let (Some((environment, path)), Some(machine)) = (environment, &all.graph.loader.config.machine) else {
        return Imports::of_all(all, &Interpreter::for_wheels(), inquiry);
    };
    let prefix = environment.prefix.as_deref().map(installed_path);
    let interpreter = Interpreter {
        python: environment.python(),
        search_path: path.folders.iter().map(|folder| installed_path(folder)).collect(),
        system: Some(&environment.system),
        has_import_hooks: path.has_import_hooks,
        has_glibc: machine.program.is_some() && all.graph.loader.libc == Libc::Glibc,
        find_library: &|stem| find_library(&environment.system, machine, prefix.as_deref(), stem),
    };
    let mut imports = match interpreter_fault(all, environment) {
        Some(fault) => Imports::without_python(all, fault),
        None => Imports::of_all(all, &interpreter, inquiry),
    };
    let lacking = imports
        .faults
        .iter_mut()
        .filter(|each| (each.kind, each.stops) == (FaultKind::Library, Stops::Import));
    system_packages::reinstall_deleted(&environment.system.files, lacking.collect());
    imports
}

/// Leaves each fault the remedies that a command can apply. Among wheels there is no repairer.
pub fn vet_remedies(imports: &mut Imports, repairer: Option<&Repairer>) {
    for fault in &mut imports.faults {
        match repairer {
            Some(repairer) => fault.conflict = repairer.vet(&mut fault.remedies),
            None => fault.remedies.clear(),
        }
    }
}

pub fn import_for_real(
    imports: &mut Imports,
    environment: Option<&Environment>,
    config: &Config,
) -> Result<(), String> {
    let Some(settings) = &config.probe else { return Ok(()) };
    let python = environment.and_then(Environment::program);
    let python = python.ok_or("--probe needs an environment of this machine, with its interpreter")?;
    let importer = Importer::new(python, settings, &config.limits)?;
    // A script would do its work.
    for import in imports.all.iter_mut().filter(|import| !import.is_script) {
        import.real = Some(importer.import(&import.module)?);
    }
    Ok(())
}

/// Repairs the faults whose findings reach a level. The repair, or what stands in its way, is their advice.
pub fn add_repair(report: &mut Report, imports: &Imports, repairer: &Repairer, level: Level) {
    let indexes =
        report.findings.iter().filter(|each| each.level >= level).filter_map(|each| each.effect.fault);
    let due =
        Vec::from_iter(BTreeSet::from_iter(indexes).into_iter().map(|index| (index, &imports.faults[index])));
    let has_failure =
        due.iter().any(|(_, fault)| fault.stops <= Stops::Unknown && !fault.remedies.is_empty());
    let (mut remedies, mut repaired, mut left) = (Vec::new(), HashSet::new(), BTreeSet::new());
    for (index, fault) in due.into_iter().filter(|(_, fault)| !fault.remedies.is_empty()) {
        // An index may have no release that fits, and the installer would then repair nothing.
        let moves_a_package = fault.remedies.iter().any(|remedy| matches!(remedy, Remedy::Reconcile(_)));
        if has_failure && fault.stops > Stops::Unknown && moves_a_package {
            left.extend(fault.imports.first().or(fault.path.as_ref()));
        } else {
            remedies.extend(&fault.remedies);
            repaired.insert(index);
        }
    }
    let repair = repairer.repair(remedies.into_iter());
    (report.repair, report.repair_notes) = (repair.commands, repair.notes);
    if !left.is_empty() {
        let modules = first_few(&Vec::from_iter(left), 3);
        let note = format!("What fails comes first. For {modules}, run `elfcheck doctor` again afterwards.");
        report.repair_notes.push(note);
    }
    for finding in &mut report.findings {
        let Some(index) = finding.effect.fault else { continue };
        if let Some(conflict) = &imports.faults[index].conflict {
            finding.help.advice = conflict.clone();
        } else if repaired.contains(&index) && !report.repair.is_empty() {
            finding.help.advice.clear();
        }
    }
}

pub fn verdicts(
    all: &ResolvedEnv,
    imports: &Imports,
    environment: Option<&Environment>,
) -> Vec<ImportVerdict> {
    let python =
        environment.and_then(Environment::program).map_or("python".into(), |path| path.display().to_string());
    let real_import = |import: &Import| match import.is_script {
        true if is_notebook(&import.module) => None,
        true => Some(ShellCommand::new([python.clone(), quote::operand(&import.module).to_string()])),
        false => Some(ShellCommand::new([python.clone(), "-c".into(), format!("import {}", import.module)])),
    };
    let verdicts = imports.all.iter().map(|import| ImportVerdict {
        module: import.module.clone(),
        distribution: all.set()[import.distribution].package.metadata.name.clone(),
        verdict: import.verdict(),
        fails_with: import.fails_with.clone().filter(|_| import.verdict() == Verdict::Fails),
        really_imports: import.real.as_ref().map(Result::is_ok),
        is_script: import.is_script,
        settled_by: real_import(import).filter(|_| import.verdict() == Verdict::Unknown),
    });
    verdicts.collect()
}
