//! A Python that has run some code, and waits until it is dropped.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub struct Waiting {
    child: Child,
    pub pid: String,
}

impl Waiting {
    /// The command ends with the interpreter.
    pub fn python(mut command: Command, code: &str) -> Self {
        command.args(["-Bc", &format!("{code}\nprint('ready', flush=True)\ninput()")]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        Self { pid: child.id().to_string(), child }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
