pub mod dlopen;
pub mod elf;
pub mod gpu;
pub mod image;
pub mod material;
pub mod process;
pub mod project;
pub mod scale;
pub mod stock;
pub mod venv;
pub mod zip;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub use elf::Elf;
pub use material::{ROOT, corpus_wheel, fetch};
pub use project::Project;
pub use stock::stock;
pub use venv::{Venv, module};
pub use zip::{Member, Method, Zip};

pub const ELFCHECK: &str = env!("CARGO_BIN_EXE_elfcheck");
pub const WHEEL: &str = "demo-1.0-py3-none-linux_x86_64.whl";

/// A temporary working folder.
pub struct Sandbox(TempDir);

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Whether the test has said which exit code it expects.
    is_code_checked: bool,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox whose `WHEEL` holds one library with an absolute RUNPATH.
    pub fn with_faulty_wheel() -> Self {
        let sandbox = Self::new();
        sandbox.wheel(&[("demo/ext.so", Elf::faulty().build())]);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn wheel(&self, members: &[(&str, Vec<u8>)]) {
        self.write(WHEEL, Zip::wheel(members).build());
    }

    /// A command that finds no setting of the machine or the CI runner in its environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        let runner = ["GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "NO_COLOR"];
        for key in runner.into_iter().chain([
            "LD_LIBRARY_PATH",
            "LD_PRELOAD",
            "VIRTUAL_ENV",
            "CONDA_PREFIX",
            "PYTHONPATH",
        ]) {
            command.env_remove(key);
        }
        command.env("PYTHONUSERBASE", self.path("user"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(ELFCHECK).args(arguments))
    }

    pub fn json(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["--format", "json"], arguments].concat())
    }

    /// Runs bash with elfcheck first on PATH, after the fetched tools if the script names one.
    pub fn bash(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        let tools = material::uses_tools(script).then(|| fetch("tools").join("bin"));
        let folders = tools.into_iter().chain([Path::new(ELFCHECK).parent().unwrap().into()]);
        let inherited = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(folders.chain(std::env::split_paths(&inherited)));
        command.args(["-c", script]).env("PATH", path.unwrap());
        command
    }

    /// Runs Python code where the packages of `tests/tools.txt` are installed.
    pub fn tools_python(&self, code: &str) -> Command {
        let mut command = self.command(fetch("tools").join("bin/python3"));
        command.args(["-c", code]);
        command
    }

    /// Runs build commands with the functions of `fixtures/common/build.sh`, on this C source.
    pub fn build(&self, source: &str, script: &str) {
        self.write("source.c", source);
        self.build_from(&self.path("source.c"), script);
    }

    pub fn build_from(&self, source: &Path, script: &str) {
        let mut command = self.bash(&format!(". \"$COMMON/build.sh\"\n{script}"));
        Outcome::of(command.envs(material::variables(script)).env("SOURCE", source)).exits(0);
    }

    /// The files under a folder, by their paths from it.
    pub fn files(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        let entries =
            walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().map(Result::unwrap);
        let named = |path: &Path| path.strip_prefix(self.path(folder)).unwrap().to_str().unwrap().to_string();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.map(|file| (named(file.path()), fs::read(file.path()).unwrap())).collect()
    }

    /// Packs the folder `pkg` as a wheel.
    pub fn pack(&self, name: &str, requirements: &[&str]) {
        let members =
            self.files("pkg").into_iter().map(|(path, bytes)| Member::new(&format!("pkg/{path}"), bytes));
        let wheel = Zip { members: members.collect(), ..Zip::default() };
        self.write(name, wheel.with_metadata(name, requirements).build());
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let outcome = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            is_code_checked: false,
        };
        assert!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);
        outcome
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        Self { is_code_checked: true, ..self }
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn finds(self, rules: &[&str]) -> Self {
        assert_eq!(
            self.column("rule").into_iter().collect::<BTreeSet<_>>(),
            rules.iter().map(|rule| rule.to_string()).collect(),
            "{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON:\n{}{}", self.stdout, self.stderr))
    }

    /// One key of each finding. An input that was not checked has none, which must not pass by accident.
    #[track_caller]
    pub fn column(&self, key: &str) -> Vec<String> {
        assert!(self.code != 2 || self.is_code_checked, "not checked:\n{}{}", self.stdout, self.stderr);
        items(&self.value()["findings"])
            .iter()
            .map(|finding| finding[key].as_str().unwrap_or_default().into())
            .collect()
    }
}

/// A mistyped key gives null, which must not pass for an empty list.
#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

pub fn texts(rows: &Value, key: &str) -> Vec<String> {
    items(rows).iter().map(|row| row[key].as_str().unwrap().into()).collect()
}
