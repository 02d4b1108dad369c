//! Repairs as the lines that end a Dockerfile.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use itertools::Itertools;

use super::driver::{DriverCopy, Lead};
use super::open::Image;
use crate::support::{ShellCommand, is_invisible, quote};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// A word of ENV or USER. `None` for text that no line can hold.
fn word(text: &str) -> Option<String> {
    let is_plain = !text.is_empty() && quote::for_shell(text) == text;
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
    (!text.contains(is_invisible)).then(|| if is_plain { text.into() } else { format!("\"{escaped}\"") })
}

impl Image {
    /// A command of a basic program, which busybox stands in for where the image lacks it.
    fn basic(&self, program: &str) -> ShellCommand {
        if self.system.has_program(program) {
            return ShellCommand::new([program]);
        }
        let copy_from = Some(["busybox:musl", "/bin/busybox"]);
        ShellCommand { copy_from, ..ShellCommand::new(["/usr/local/bin/busybox", program]) }
    }

    fn run_lines(&self, commands: &[&ShellCommand]) -> Vec<String> {
        let line = commands.iter().map(|command| &command.line).join(" && ");
        // The shell of RUN does not know bash's $'…'.
        if self.system.files.is_file("/bin/sh".as_ref()) && !line.contains("$'") {
            return vec![format!("RUN {line}")];
        }
        commands.iter().map(|each| format!("RUN {}", serde_json::Value::from(each.argv.clone()))).collect()
    }

    /// Each command runs as the user that may write where it does.
    fn lines(&self, commands: &[&ShellCommand]) -> Vec<String> {
        let copy = |command: &&ShellCommand| {
            let [image, path] = command.copy_from?;
            Some(format!("COPY --from={image} {path} {}", command.argv[0]))
        };
        let mut lines = Vec::from_iter(commands.iter().filter_map(copy).unique());
        for group in commands.chunk_by(|first, second| first.needs_root == second.needs_root) {
            let user =
                self.user.as_ref().and_then(|user| word(&user.setting)).filter(|_| group[0].needs_root);
            lines.extend(user.as_ref().map(|_| "USER root".into()));
            // Docker would cache an `apt-get update` that has a line of its own.
            for step in group.chunk_by(|first, _| first.argv == ["apt-get", "update"]) {
                lines.extend(self.run_lines(step));
            }
            lines.extend(user.map(|user| format!("USER {user}")));
        }
        lines
    }

    /// Runs the commands, sets the variables, and takes the copies of the driver out of the loader's way.
    pub fn dockerfile(
        &self,
        repair: &[ShellCommand],
        variables: &BTreeMap<String, String>,
        copies: &[&DriverCopy],
    ) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        // A folder that has other libraries stays on the path, and loses only the driver's.
        let (folders, files): (Vec<&DriverCopy>, Vec<_>) = copies.iter().partition(|copy| {
            let name = text(copy.folder.file_name().unwrap_or_default().as_ref());
            copy.lead != Lead::SystemFolder && (name == "stubs" || name.contains("compat"))
        });
        let mut removals = Vec::new();
        for copy in &files {
            removals.push(self.basic("rm").with(copy.names.iter().map(|name| text(&copy.folder.join(name)))));
        }
        for (file, line) in folders.iter().flat_map(|copy| &copy.listed_in) {
            removals.push(self.basic("sed").with(["-i".into(), format!("{line}s/^/#/"), text(file)]));
        }
        // The container toolkit runs the host's ldconfig at start, so an image can do without its own.
        let ldconfig = match self.system.has_program("ldconfig") {
            true => Some("ldconfig"),
            false => Some("/sbin/ldconfig").filter(|path| self.system.files.is_file(path.as_ref())),
        };
        if !removals.is_empty() {
            removals.extend(ldconfig.map(|program| ShellCommand::new([program])));
        }
        let mut lines = self.lines(&Vec::from_iter(repair.iter().chain(&removals)));
        let is_dropped =
            |entry: &Path| folders.iter().any(|copy| self.real_folder(entry).as_ref() == Some(&copy.folder));
        let mut variables = variables.clone();
        let list = variables
            .get(LIBRARY_PATH)
            .map_or_else(|| self.library_path(), |new| env::split_paths(new).collect());
        if list.iter().any(|entry| is_dropped(entry)) {
            let kept = list.iter().filter(|entry| !is_dropped(entry)).map(|entry| text(entry));
            variables.insert(LIBRARY_PATH.into(), kept.filter(|entry| !entry.is_empty()).join(":"));
        }
        let line = |(name, value): (&String, &String)| Some(format!("ENV {}={}", word(name)?, word(value)?));
        lines.extend(variables.iter().filter_map(line));
        lines
    }
}
