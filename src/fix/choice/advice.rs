//! Tells each finding whether its fix is safe, and gives the same edit as a command.

use std::collections::BTreeSet;

use super::choose::ChosenEdits;
use crate::engine::resolve::DistView;
use crate::lint::config::Config;
use crate::read::elf::Linkage;
use crate::read::input::{Package, PackageKind};
use crate::read::model::{File, Finding, Fix, texts};
use crate::support::quote::{command, operand};

/// Nobody copies a longer command.
const LONGEST_COMMAND: usize = 2000;

pub fn advise(subject: DistView, findings: &mut [Finding], config: &Config) {
    let offers = findings.iter().filter_map(|finding| finding.fix.as_ref());
    let offered = BTreeSet::from_iter(offers.map(|offer| (offer.fix.clone(), offer.file)));
    if offered.is_empty() {
        return;
    }
    let chosen = ChosenEdits::new(subject, offered, &|_| true, config);
    let package = subject.package();
    let first = if package.is_inside_an_archive() { "Once the archive is unpacked, " } else { "" };
    for finding in findings {
        let Some(mut offer) = finding.fix.take() else { continue };
        let Some(risk) = chosen.edits.get(&(offer.fix.clone(), offer.file)) else { continue };
        let file = &subject.set()[offer.file];

        let patchelf = |edits: Vec<Vec<String>>| patchelf_alternative(package, file, edits);
        finding.help.fix = match (risk, chosen.safe.get(&offer.file)) {
            (None, Some(after)) => {
                let edits = patchelf_edits(&file.elf.linkage(), after);
                format!("{first}`elfcheck fix` can fix this{}.", patchelf(edits))
            }
            (None, None) => continue,
            (Some(_), _) if offer.fix == Fix::ClearStack => {
                let other = patchelf(vec![vec!["--clear-execstack".into()]]);
                format!("If no code runs on the stack, `elfcheck fix --unsafe-fixes` can fix this{other}.")
            }
            (Some(reason), _) => {
                format!("The fix is unsafe, since {reason}; `elfcheck fix --unsafe-fixes` makes it anyway.")
            }
        };
        offer.is_safe = risk.is_none();
        finding.fix = Some(offer);
    }
}

/// Empty unless the file lies on disk, where patchelf can open it.
fn patchelf_alternative(package: &Package, file: &File, edits: Vec<Vec<String>>) -> String {
    let path = match package.kind {
        PackageKind::File if !package.location.is_dir() => package.location.clone(),
        PackageKind::File | PackageKind::Folder if package.location.is_dir() => {
            package.location.join(&file.path)
        }
        _ => return String::new(),
    };
    let call =
        |flags| command([vec!["patchelf".into()], flags, vec![operand(&path.to_string_lossy())]].concat());
    let line = Vec::from_iter(edits.into_iter().map(call)).join(" && ");
    if line.len() > LONGEST_COMMAND { String::new() } else { format!(", as does `{line}`") }
}

/// The flags of one call for each edit, since some releases of patchelf spoil a file that gets two at once.
fn patchelf_edits(before: &Linkage, after: &Linkage) -> Vec<Vec<String>> {
    let renames = before.renamed(after).map(|(old, new)| vec!["--replace-needed", old, new]);
    let search_path = match (&after.runpath, &after.rpath) {
        _ if (&after.runpath, &after.rpath) == (&before.runpath, &before.rpath) => None,
        (Some(list), _) => Some(vec!["--set-rpath", list]),
        // Otherwise patchelf turns it into RUNPATH, which no other file inherits.
        (None, Some(list)) => Some(vec!["--force-rpath", "--set-rpath", list]),
        (None, None) => Some(vec!["--remove-rpath"]),
    };
    renames.chain(search_path).map(texts).collect()
}
