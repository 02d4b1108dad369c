//! Each input is repaired in a scratch folder and moved into place whole. Then the copies are checked.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::folder::copy_tree;
use super::package::Repairs;
use super::target::{Destination, name_of, protect_copies, targets};
use crate::check::{self, FixedCopy, Report};
use crate::config::Config;
use crate::model::{Depth, Progress, Reading, for_each_input};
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
    let inputs = Vec::from_iter(paths.iter().unique());
    // Dropped in the reverse order: the trial copies go before a signal takes effect.
    let is_dry = matches!(request.destination, Destination::Nowhere);
    let _signals = is_dry.then(Deferral::start);
    let trial = is_dry
        .then(tempfile::tempdir)
        .transpose()
        .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let targets = match (&request.destination, &trial) {
        (Destination::Folder(folder), _) => targets(&inputs, folder)?,
        (_, Some(trial)) => inputs
            .iter()
            .enumerate()
            .map(|(number, input)| trial.path().join(format!("{number}/{}", name_of(input).display())))
            .collect(),
        (_, None) => inputs.iter().map(|input| (*input).clone()).collect(),
    };
    protect_copies(&targets, &Vec::from_iter(config.outputs.iter().map(|output| &*output.path)))?;
    let sought = config.sought_symbols();
    let reading = config.reading(Depth::Whole, &sought, progress);
    let (mut unchecked, mut copies, mut written, mut notices) =
        (Unchecked::default(), Vec::new(), Vec::new(), Vec::new());
    for (input, target) in inputs.into_iter().zip(targets) {
        let name = input.to_string_lossy();
        match write_copy(input, &target, request.with_unsafe, &reading, config, &mut unchecked) {
            Ok(repairs) => {
                copies.push(FixedCopy {
                    input: name.into(),
                    output: (!is_dry).then(|| target.to_string_lossy().into()),
                    changes: repairs.changes,
                });
                notices.extend(repairs.notices);
                written.push(target);
            }
            Err(error) => {
                unchecked.refuse(&name, None, error.kind.because(format!("no copy was written: {error}")))
            }
        }
    }
    let mut report = check::check(&written, config, progress);
    for (copy, path) in copies.iter().zip(&written).filter(|_| is_dry) {
        report.rename_input(&path.to_string_lossy(), &copy.input);
    }
    // A fix that is still offered could not be made, and a notice says why.
    for finding in &mut report.findings {
        if finding.fix.take_if(|offer| offer.is_safe || request.with_unsafe).is_some() {
            finding.help.fix.clear();
        }
    }
    report.unchecked.unreadable.splice(0..0, unchecked.unreadable);
    report.notices.extend(notices);
    Ok(Report { copies, ..report })
}

fn write_copy(
    input: &PathBuf,
    target: &Path,
    with_unsafe: bool,
    reading: &Reading,
    config: &Config,
    unchecked: &mut Unchecked,
) -> ReadResult<Repairs> {
    let _signals = Deferral::start();
    refuse_if_interrupted()?;
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let scratch = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".elfcheck-").tempdir_in(folder));
    let scratch = scratch
        .map_err(|error| ErrorKind::Io.because(format!("cannot write to {}: {error}", folder.display())))?;
    let (mut repairs, mut own, mut outcome) = (Repairs::default(), Unchecked::default(), ReadResult::Ok(()));
    let mut repair = |distribution| {
        let room = tempfile::tempdir_in(scratch.path())?.keep();
        repairs.add(distribution, input, with_unsafe, &room, config)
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
    copy_tree(input, &repairs.replacements, &copy)?;
    refuse_if_interrupted()?;
    fs::rename(copy, target)?;
    Ok(repairs)
}
