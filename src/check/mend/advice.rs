//! Tells each finding whether its fix is safe, and gives the same edit as a command.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::plan::Plan;
use crate::config::Config;
use crate::elf::Linkage;
use crate::model::Distribution;
use crate::model::finding::Finding;
use crate::model::fix::Fix;
use crate::support::quote::for_shell;

/// Nobody copies a longer one.
const LONGEST_COMMAND: usize = 2000;

/// `findings` are the distribution's, which no set may hold any more.
pub fn advise(distribution: &mut Rc<Distribution>, findings: &mut [Finding], config: &Config) {
    let offers = findings.iter().filter_map(|finding| finding.fix.as_ref());
    let offered = BTreeSet::from_iter(offers.map(|offer| (offer.fix.clone(), offer.file)));
    if offered.is_empty() {
        return;
    }
    let plan = Plan::new(distribution, offered, &|_| true, config);
    let first =
        if distribution.package.is_inside_an_archive() { "Once the archive is unpacked, " } else { "" };
    for finding in findings {
        let Some(mut offer) = finding.fix.take() else { continue };
        let Some(risk) = plan.edits.get(&(offer.fix.clone(), offer.file)) else { continue };
        let file = &distribution.files[offer.file.index()];
        let path = for_shell(&if file.path.starts_with('-') {
            format!("./{}", file.path)
        } else {
            file.path.clone()
        });
        finding.help.fix = match (risk, plan.safe.get(&offer.file)) {
            (None, Some(after)) => match commands(&file.elf.linkage(), after, &path) {
                line if line.len() > LONGEST_COMMAND => format!("{first}`elfcheck fix` mends this."),
                line => format!("{first}`elfcheck fix` mends this, as does `{line}`."),
            },
            (None, None) => continue,
            (Some(_), _) if offer.fix == Fix::ClearStack => format!(
                "If no code runs on the stack, `elfcheck fix --unsafe-fixes` mends this, as does `patchelf \
                 --clear-execstack {path}`."
            ),
            (Some(reason), _) => {
                format!("The fix is unsafe, since {reason}; `elfcheck fix --unsafe-fixes` makes it anyway.")
            }
        };
        offer.is_safe = risk.is_none();
        finding.fix = Some(offer);
    }
}

/// One call for each kind of edit, since some releases of patchelf spoil a file that gets two at once.
fn commands(before: &Linkage, after: &Linkage, path: &str) -> String {
    let renames = before
        .renamed(after)
        .map(|(old, new)| format!("--replace-needed {} {}", for_shell(old), for_shell(new)));
    let search_path = match (&after.runpath, &after.rpath) {
        _ if (&after.runpath, &after.rpath) == (&before.runpath, &before.rpath) => None,
        (Some(list), _) => Some(format!("--set-rpath {}", for_shell(list))),
        // Otherwise patchelf turns it into RUNPATH, which no other file inherits.
        (None, Some(list)) => Some(format!("--force-rpath --set-rpath {}", for_shell(list))),
        (None, None) => Some("--remove-rpath".into()),
    };
    Vec::from_iter(renames.chain(search_path).map(|flags| format!("patchelf {flags} {path}"))).join(" && ")
}
