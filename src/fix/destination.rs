//! Where each copy goes. No copy may take the place of an input, or of a folder that holds anything.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use crate::support::UsageError;

pub enum Destination {
    Folder(PathBuf),
    /// For wheels that this run had auditwheel write, and for nothing that the user gave.
    InPlace,
    /// The copies are made, checked and thrown away.
    Nowhere,
}

impl Destination {
    pub fn is_within(&self, path: &Path) -> bool {
        matches!(self, Self::Folder(folder) if resolve(folder).starts_with(resolve(path)))
    }
}

/// Where the copy of each input goes, or would.
pub fn targets(inputs: &[&PathBuf], folder: &Path) -> Result<Vec<PathBuf>, UsageError> {
    // By real path: each input, and each folder above an input or above the link by which it was given.
    let (mut real_inputs, mut holders) = (HashMap::new(), HashMap::new());
    for (input, real) in inputs.iter().filter_map(|input| Some((input, input.canonicalize().ok()?))) {
        let unfollowed = resolve(input.parent().unwrap_or(input)).join(name_of(input));
        for holder in real.ancestors().chain(unfollowed.ancestors()) {
            holders.entry(holder.to_path_buf()).or_insert(input);
        }
        real_inputs.entry(real).or_insert(input);
    }
    let (real_folder, mut names, mut targets) = (resolve(folder), HashSet::new(), Vec::new());
    for input in inputs {
        let name = name_of(input);
        let (target, real) = (folder.join(&name), real_folder.join(&name));
        let shown = target.display();
        if let Some(input) =
            holders.get(&real).or_else(|| real.ancestors().find_map(|above| real_inputs.get(above)))
        {
            let input = input.display();
            bail!("writing {shown} would change the input {input}; give -w another folder");
        }
        if !names.insert(name) {
            bail!("two inputs would both be written to {shown}; fix them one at a time");
        }
        let exists = target.symlink_metadata().is_ok();
        if exists && (input.is_dir() || target.is_dir()) {
            bail!("{shown} exists, and only a file is replaced; remove it, or give -w another folder");
        }
        targets.push(target);
    }
    Ok(targets)
}

/// Reports are written last, so one at a copy's path would replace it.
pub fn protect_copies(targets: &[PathBuf], reports: &[&Path]) -> Result<(), UsageError> {
    for report in reports {
        let real = resolve(report);
        if let Some(copy) = targets.iter().find(|target| real.starts_with(resolve(target))) {
            let (report, copy) = (report.display(), copy.display());
            bail!("--output {report} would overwrite the copy {copy}; give it another path");
        }
    }
    Ok(())
}

pub fn name_of(input: &Path) -> PathBuf {
    input
        .file_name()
        .map(Into::into)
        .or_else(|| Some(resolve(input).file_name()?.into()))
        .unwrap_or_else(|| "root".into())
}

/// With every link followed, for a path whose end need not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let mut real = std::env::current_dir().unwrap_or_default();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        // A link may lead to what is not written yet.
        let dangling = || Some(real.parent()?.join(real.read_link().ok()?));
        real = real.canonicalize().ok().or_else(dangling).unwrap_or(real);
    }
    real
}
