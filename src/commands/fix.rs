//! Each input is fixed in a scratch folder and moved into place whole. Then the copies are checked.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::TempDir;

use super::check::check_against;
use crate::fix::{Destination, FixedFiles, copy_tree, name_of, protect_copies, targets};
use crate::lint::config::Config;
use crate::lint::{FixedCopy, Report};
use crate::read::input::{has_wheel_suffix, is_loose_file};
use crate::read::model::{Depth, Progress, Reading, for_each_input};
use crate::support::interrupt::{Deferral, refuse_if_interrupted};
use crate::support::{ErrorKind, ReadResult, Unchecked, UsageError};

pub struct FixOptions {
    pub destination: Destination,
    pub with_unsafe: bool,
}

pub fn fix(
    paths: &[PathBuf],
    request: &FixOptions,
    config: &Config,
    progress: &Progress,
) -> Result<Report, UsageError> {
    let (paths, beside_wheels) = open_wheel_folders(paths, &request.destination);
    let inputs = Vec::from_iter(paths.iter().unique());
    // Dropped in the reverse order: the trial copies go before a signal takes effect.
    let is_dry = matches!(request.destination, Destination::Nowhere);
    let _signals = is_dry.then(Deferral::start);
    let trial = is_dry
        .then(tempfile::tempdir)
        .transpose()
        .map_err(|error| format!("cannot make a temporary folder: {error}"))?;

    let targets = choose_targets(&inputs, &request.destination, trial.as_ref().map(TempDir::path))?;
    protect_copies(&targets, &Vec::from_iter(config.outputs.iter().map(|output| &*output.path)))?;

    if let Destination::Folder(folder) = &request.destination {
        copy_unchanged(&beside_wheels, &inputs, folder)?;
    }
    let written = write_copies(&inputs, targets, request, config, progress);

    // A trial copy lies in a folder of its own.
    let mut report = check_against(&written.paths, !is_dry, config, progress, &mut |_| Vec::new());

    if is_dry {
        for (copy, path) in written.copies.iter().zip(&written.paths) {
            report.rename_input(&path.to_string_lossy(), &copy.input);
        }
    }
    withdraw_failed_offers(&mut report, request);
    report.unchecked.unreadable.splice(0..0, written.unchecked.unreadable);
    report.notices.extend(written.notices);
    Ok(Report { copies: written.copies, ..report })
}

/// Puts the wheels of each folder like `dist` in its place. Also gives the other files there, such as an
/// sdist.
fn open_wheel_folders(paths: &[PathBuf], destination: &Destination) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut inputs, mut beside_wheels) = (Vec::new(), Vec::new());
    for path in paths {
        let files = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).sorted();
        let (wheels, others): (Vec<_>, Vec<_>) =
            files.partition(|file| has_wheel_suffix(&file.to_string_lossy()));
        let needs_no_check = |file: &PathBuf| {
            file.is_file()
                && !is_loose_file(file)
                && file.extension().is_none_or(|end| end != "zip" && end != "tar")
        };
        if wheels.is_empty() || destination.is_within(path) || !others.iter().all(needs_no_check) {
            inputs.push(path.clone());
        } else {
            inputs.extend(wheels);
            // uv leaves a .gitignore in `dist`, which is for that folder alone.
            beside_wheels
                .extend(others.into_iter().filter(|file| !name_of(file).to_string_lossy().starts_with('.')));
        }
    }
    (inputs, beside_wheels)
}

fn copy_unchanged(files: &[PathBuf], inputs: &[&PathBuf], folder: &Path) -> Result<(), UsageError> {
    let all = Vec::from_iter(files.iter().unique().chain(inputs.iter().copied()));
    for (file, target) in files.iter().unique().zip(targets(&all, folder)?) {
        // A link at the target must be replaced, and not written through.
        let copy = || {
            fs::create_dir_all(folder)?;
            let scratch = tempfile::Builder::new().prefix(".elfcheck-").tempfile_in(folder)?;
            fs::copy(file, scratch.path())?;
            scratch.persist(&target).map(drop).map_err(|error| error.error)
        };
        copy().map_err(|error| format!("cannot write {}: {error}", target.display()))?;
    }
    Ok(())
}

fn choose_targets(
    inputs: &[&PathBuf],
    destination: &Destination,
    trial_folder: Option<&Path>,
) -> Result<Vec<PathBuf>, UsageError> {
    match (destination, trial_folder) {
        (Destination::Folder(folder), _) => targets(inputs, folder),
        (_, Some(trial)) => {
            let numbered = inputs.iter().enumerate();
            Ok(numbered.map(|(number, input)| trial.join(number.to_string()).join(name_of(input))).collect())
        }
        (_, None) => Ok(inputs.iter().map(|input| (*input).clone()).collect()),
    }
}

#[derive(Default)]
struct Written {
    copies: Vec<FixedCopy>,
    /// Of each copy.
    paths: Vec<PathBuf>,
    notices: Vec<String>,
    unchecked: Unchecked,
}

fn write_copies(
    inputs: &[&PathBuf],
    targets: Vec<PathBuf>,
    request: &FixOptions,
    config: &Config,
    progress: &Progress,
) -> Written {
    let (mut written, sought) = (Written::default(), config.sought_symbols());
    let reading = config.reading(Depth::Whole, &sought, progress);
    let is_kept = !matches!(request.destination, Destination::Nowhere);
    for (input, target) in inputs.iter().zip(targets) {
        let name = input.to_string_lossy();
        match write_copy(input, &target, request.with_unsafe, &reading, config, &mut written.unchecked) {
            Ok(fixed) => {
                let output = is_kept.then(|| target.to_string_lossy().into());
                written.copies.push(FixedCopy { input: name.into(), output, changes: fixed.changes });
                written.notices.extend(fixed.notices);
                written.paths.push(target);
            }
            Err(error) => {
                let error = error.kind.because(format!("no copy was written: {error}"));
                written.unchecked.refuse(&name, None, error)
            }
        }
    }
    written
}

/// A fix that is still offered for a copy could not be made, and a notice says why.
fn withdraw_failed_offers(report: &mut Report, request: &FixOptions) {
    for finding in &mut report.findings {
        if finding.fix.take_if(|offer| offer.is_safe || request.with_unsafe).is_some() {
            finding.help.fix.clear();
        }
    }
}

fn write_copy(
    input: &PathBuf,
    target: &Path,
    with_unsafe: bool,
    reading: &Reading,
    config: &Config,
    unchecked: &mut Unchecked,
) -> ReadResult<FixedFiles> {
    let _signals = Deferral::start();
    refuse_if_interrupted()?;
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let scratch = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".elfcheck-").tempdir_in(folder));
    let scratch = scratch
        .map_err(|error| ErrorKind::Io.because(format!("cannot write to {}: {error}", folder.display())))?;
    let (mut fixed, mut own, mut outcome) = (FixedFiles::default(), Unchecked::default(), ReadResult::Ok(()));
    let mut repair = |distribution| {
        let room = tempfile::tempdir_in(scratch.path())?.keep();
        fixed.add(distribution, input, with_unsafe, &room, config)
    };
    for_each_input(std::slice::from_ref(input), reading, &mut own, |distribution, own| {
        if outcome.is_ok() && own.unreadable.is_empty() {
            outcome = repair(distribution);
        }
    });
    outcome?;
    if let Some(first) = own.unreadable.first() {
        let error = first.kind.because("what cannot be read cannot be repaired safely");
        unchecked.unreadable.extend(own.unreadable);
        return Err(error);
    }
    let copy = scratch.path().join("copy");
    copy_tree(input, &fixed.replacements, &copy)?;
    refuse_if_interrupted()?;
    fs::rename(copy, target)?;
    Ok(fixed)
}
