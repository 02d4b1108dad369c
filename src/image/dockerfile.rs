//! Repairs as the lines that end a Dockerfile.

use std::path::Path;

use super::driver::{DriverCopy, Lead};
use super::open::Image;
use crate::support::{is_invisible, quote};

fn run(commands: &[Vec<String>]) -> String {
    let line = Vec::from_iter(commands.iter().map(quote::command)).join(" && ");
    match commands {
        // The shell of RUN does not know bash's $'…'.
        [only] if line.contains("$'") => format!("RUN {}", serde_json::Value::from(only.clone())),
        _ => format!("RUN {line}"),
    }
}

/// A word of ENV or USER. `None` for text that no line can hold.
fn word(text: &str) -> Option<String> {
    let is_plain = !text.is_empty() && quote::for_shell(text) == text;
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
    (!text.contains(is_invisible)).then(|| if is_plain { text.into() } else { format!("\"{escaped}\"") })
}

impl Image {
    /// Runs the commands, and takes the copies of the driver out of the loader's way.
    pub fn dockerfile(&self, mut commands: Vec<Vec<String>>, copies: &[&DriverCopy]) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        // A folder that has other libraries stays on the path, and loses only the driver's.
        let (folders, files): (Vec<&DriverCopy>, Vec<_>) = copies.iter().partition(|copy| {
            let name = text(copy.folder.file_name().unwrap_or_default().as_ref());
            copy.lead != Lead::SystemFolder && (name == "stubs" || name.contains("compat"))
        });
        for copy in &files {
            let paths = copy.names.iter().map(|name| text(&copy.folder.join(name)));
            commands.push(["rm".into()].into_iter().chain(paths).collect());
        }
        for (file, line) in folders.iter().flat_map(|copy| &copy.listed_in) {
            commands.push(vec!["sed".into(), "-i".into(), format!("{line}s/^/#/"), text(file)]);
        }
        if !files.is_empty() || folders.iter().any(|copy| !copy.listed_in.is_empty()) {
            commands.push(vec!["ldconfig".into()]);
        }
        // Docker would cache an `apt-get update` that has a line of its own.
        let steps = commands
            .chunk_by(|first, _| first.last().is_some_and(|word| word == "update") && first[0] == "apt-get");
        let mut lines = Vec::from_iter(steps.map(run));
        if let Some(user) = self.user.as_deref().and_then(word).filter(|_| !lines.is_empty()) {
            lines = [vec!["USER root".into()], lines, vec![format!("USER {user}")]].concat();
        }
        let is_dropped =
            |entry: &Path| folders.iter().any(|copy| self.real_folder(entry).as_ref() == Some(&copy.folder));
        let (dropped, kept): (Vec<_>, Vec<_>) =
            self.library_path().into_iter().partition(|entry| is_dropped(entry));
        let kept =
            Vec::from_iter(kept.iter().map(|entry| text(entry)).filter(|entry| !entry.is_empty())).join(":");
        lines.extend(
            word(&kept).filter(|_| !dropped.is_empty()).map(|list| format!("ENV LD_LIBRARY_PATH={list}")),
        );
        lines
    }
}
