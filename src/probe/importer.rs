//! `doctor --probe`: imports a module or runs a job, in a child of the environment's interpreter.

use std::env;
use std::path::{self, PathBuf};
use std::process::Command;

use super::harness::{ChildProcess, Harness};
use super::settings::ProbeSettings;
use crate::support::Limits;

/// `-c` puts the working folder first on `sys.path`. A thread that the import starts must not hold up the
/// exit.
const RUN: &str = "import os, sys
if sys.path[0] == '': del sys.path[0]
exec(sys.argv.pop(), {'__name__': '__main__'})
os._exit(0)";

pub struct Importer<'a> {
    python: PathBuf,
    harness: Harness<'a>,
}

impl<'a> Importer<'a> {
    pub fn new(python: PathBuf, settings: &'a ProbeSettings, limits: &'a Limits) -> Result<Self, String> {
        Ok(Self { python, harness: Harness::set_up(settings, limits)? })
    }

    pub fn import(&self, module: &str) -> Result<Result<(), String>, String> {
        self.run("import sys; __import__(sys.argv.pop())", &[module])
    }

    /// The outer error says why the code could not be tried, and the inner one how its process ended.
    pub fn run(&self, code: &str, arguments: &[&str]) -> Result<Result<(), String>, String> {
        let mut command = Command::new(&self.python);
        command.args(["-B", "-c", RUN]).args(arguments).arg(code);
        // The child has another working folder.
        if let Some(list) = env::var_os("PYTHONPATH").filter(|list| !list.is_empty()) {
            let folders = env::split_paths(&list)
                .filter_map(|folder| path::absolute(PathBuf::from(".").join(folder)).ok());
            command.env("PYTHONPATH", env::join_paths(folders).unwrap_or(list));
        }
        let process = self
            .harness
            .workspace
            .confine(command, &[])
            .and_then(|command| ChildProcess::spawn(command, self.harness.settings.timeout));
        let mut process =
            process.map_err(|error| format!("cannot start {}: {error}", self.python.display()))?;
        Ok(process.wait().map_err(|exit| exit.detail.replace("exited early", "exited")))
    }
}
