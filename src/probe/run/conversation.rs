//! The parent's side of one child: it names each step, so that a failure or a crash is known by it.

use serde_json::Value;

use crate::probe::harness::workspace::Workspace;
use crate::probe::harness::{ChildExit, ChildProcess};
use crate::probe::protocol::Request;
use crate::probe::record::{FailureClass, FailureKind, ProbeFailure};
use crate::support::text;

pub struct Conversation<'a> {
    workspace: &'a Workspace,
    process: ChildProcess,
    is_simulated: bool,
    step: String,
    failures: Vec<ProbeFailure>,
}

/// Why a run ended before its last step.
pub enum Stop {
    /// The conversation has recorded the failure.
    Failed,
    /// Nothing can be said about the library, for this reason.
    Blocked(String),
}

impl<'a> Conversation<'a> {
    pub fn new(workspace: &'a Workspace, process: ChildProcess, is_simulated: bool) -> Self {
        Self { workspace, process, is_simulated, step: String::new(), failures: Vec::new() }
    }

    pub fn begin(&mut self, step: impl Into<String>) {
        self.step = step.into();
    }

    /// Sends a request, and records no failure.
    pub fn attempt(&mut self, request: &Request) -> Result<Result<Value, String>, ChildExit> {
        self.process.ask(request)
    }

    /// Makes a request whose refusal is a failure of this kind.
    pub fn expect(&mut self, request: &Request, kind: FailureKind) -> Result<Value, Stop> {
        self.attempt(request).map_err(|exit| self.died(exit))?.map_err(|words| self.fail(kind, &words))
    }

    pub fn host(&mut self, function: &str, arguments: Value) -> Result<u64, Stop> {
        Ok(self.expect(&Request::host(function, arguments), FailureKind::CudaError)?.as_u64().unwrap_or(0))
    }

    /// The path of the simulated driver, where it is in use and the child can be asked about it.
    pub fn simulated_driver(&mut self) -> Option<String> {
        let path = self.workspace.simulated_driver();
        let is_loaded = self.is_simulated && matches!(self.attempt(&Request::load(&path, false)), Ok(Ok(_)));
        is_loaded.then(|| path.to_string_lossy().into())
    }

    /// Calls a function of the simulated driver that returns an error message or NULL.
    pub fn ask_simulation(&mut self, path: String, function: &str) -> Result<Option<String>, Stop> {
        let reply = self.expect(&Request::Text { path, function: function.into() }, FailureKind::Load)?;
        Ok(reply.as_str().map(Into::into))
    }

    pub fn finish(&mut self) -> Result<(), Stop> {
        self.begin("exiting");
        self.process.finish().map_err(|exit| self.died(exit))
    }

    pub fn died(&mut self, exit: ChildExit) -> Stop {
        if exit.is_by_lost_channel() {
            return Stop::Blocked(format!("while {}, it {}", self.step, exit.detail));
        }
        self.fail(exit.kind, &exit.detail)
    }

    pub fn fail(&mut self, kind: FailureKind, detail: &str) -> Stop {
        let detail = self.workspace.tidy(text::start_of(detail, 2000));
        self.failures.push(ProbeFailure { kind, step: self.step.clone(), detail });
        Stop::Failed
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty()
    }

    pub fn has_crashed(&self) -> bool {
        self.failures.last().is_some_and(|failure| failure.kind.class() == FailureClass::Crash)
    }

    pub fn explain_last_failure(&mut self, cause: &str) {
        if let Some(failure) = self.failures.last_mut() {
            failure.detail += &format!("; {cause}");
        }
    }

    /// Takes back a failure that is not the library's.
    pub fn retract(&mut self) -> Option<ProbeFailure> {
        self.failures.pop()
    }

    pub fn into_failures(self) -> Vec<ProbeFailure> {
        self.failures
    }
}
