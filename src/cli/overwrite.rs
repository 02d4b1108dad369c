//! Keeps `--output` from replacing what is not a report.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use crate::lint::config::Config;
use crate::support::{DiskFile, Source, UsageError};

/// Refuses to replace a file that is not text, or one that is among the inputs and is no earlier report.
pub fn protect_inputs(paths: &[PathBuf], config: &Config) -> Result<(), UsageError> {
    let inputs = Vec::from_iter(paths.iter().chain(&config.files).chain(&config.with).filter_map(identity));
    for target in config.outputs.iter().map(|output| &output.path) {
        let Some(sample) = both_ends(target) else { continue };
        let real = target.canonicalize().unwrap_or_default();
        let is_input = |path: &Path| identity(path).is_some_and(|file| inputs.contains(&file));
        let is_inside_input = real.ancestors().skip(1).any(is_input);
        if is_input(&real) || sample.contains(&0) || (is_inside_input && !is_report(&sample)) {
            bail!("--output would overwrite {}, which is not a report", target.display());
        }
    }
    Ok(())
}

/// The same through any link, hard ones too.
fn identity(path: impl AsRef<Path>) -> Option<(u64, u64)> {
    path.as_ref().metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// `None` where there is nothing to lose.
fn both_ends(path: &Path) -> Option<Vec<u8>> {
    const LENGTH: u64 = 1 << 20;
    let file = DiskFile::open(path).ok().filter(|file| file.size() > 0)?;
    let end = file.size().saturating_sub(LENGTH).max(LENGTH);
    Some([file.read_up_to(0, LENGTH).ok()?, file.read_up_to(end, LENGTH).ok()?].concat())
}

/// JSON and SARIF are known by their start, and the other formats by their closing line.
fn is_report(sample: &[u8]) -> bool {
    let marks = [
        r#"^\{\n  "schema": 1,\n  "summary""#,
        r#"^\{\n  "\$schema": ".*sarif"#,
        r"Checked \d+ ELF files? in \d",
    ];
    Regex::new(&marks.join("|")).expect("it is a valid pattern").is_match(sample)
}
