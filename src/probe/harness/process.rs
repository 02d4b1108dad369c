//! One child process: requests go in, and either a reply or the manner of its death comes out.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::supervise;
use crate::probe::protocol::{CHANNEL, CHANNEL_LOST, MARKER, Request};
use crate::probe::record::FailureKind;
use crate::support::interrupt::is_interrupted;
use crate::support::text;

const CLOSED_CHANNEL: &str = "closed descriptors that it does not own, the probe's among them";
const KEPT_OUTPUT: usize = 4096;
const LONGEST_REPLY: usize = 64 << 20;

pub struct ChildProcess {
    child: Child,
    channel: UnixStream,
    /// The child's stdout and stderr, which never reach ours.
    output: UnixStream,
    replies: Vec<u8>,
    last_output: Vec<u8>,
    timeout: Duration,
    started: Instant,
    /// Children that this process had before, such as a shell's process substitution.
    spared: Vec<i32>,
}

pub struct ChildExit {
    pub kind: FailureKind,
    pub detail: String,
}

impl ChildExit {
    /// The child exited only because the library closed the channel.
    pub fn is_by_lost_channel(&self) -> bool {
        self.detail == CLOSED_CHANNEL
    }
}

/// The child's value, or its error message.
pub type Reply = Result<Value, String>;

impl ChildProcess {
    pub fn spawn(mut command: Command, timeout: Duration) -> io::Result<Self> {
        let spared = supervise::children();
        let ((channel, their_channel), (output, their_output)) = (UnixStream::pair()?, UnixStream::pair()?);
        channel.set_write_timeout(Some(timeout))?;
        let their_output = OwnedFd::from(their_output);
        command.stdin(Stdio::null()).stdout(their_output.try_clone()?).stderr(their_output);
        let (descriptor, number) = (their_channel.as_raw_fd(), channel_number()?);
        command.env(MARKER, number.to_string());
        // SAFETY: the closure makes only async-signal-safe system calls.
        unsafe {
            command.pre_exec(move || {
                libc::setsid();
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                if libc::dup2(descriptor, number) < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
            })
        };
        let (child, started) = (command.spawn()?, Instant::now());
        Ok(Self { child, channel, output, replies: vec![], last_output: vec![], timeout, started, spared })
    }

    pub fn ask(&mut self, request: &Request) -> Result<Reply, ChildExit> {
        // A reply counts only with this ticket, so noise on the channel cannot pass for one.
        let ticket = RandomState::new().hash_one(0) >> 12;
        let mut message = json!(request);
        message["ticket"] = ticket.into();
        // A failed write means that the child has died, which the loop below finds.
        let _ = self.channel.write_all(format!("{message}\n").as_bytes());
        loop {
            let status = self.status();
            let got_bytes = self.pump();
            while let Some(end) = memchr::memchr(b'\n', &self.replies) {
                let line: Vec<_> = self.replies.drain(..=end).collect();
                if let Some(mut reply) =
                    serde_json::from_slice::<Value>(&line).ok().filter(|reply| reply["ticket"] == ticket)
                {
                    return Ok(reply["error"]
                        .as_str()
                        .map(String::from)
                        .map_or_else(|| Ok(reply["value"].take()), Err));
                }
            }
            match status {
                Some(status) if !got_bytes || self.is_late() => return Err(self.exit(status)),
                _ if self.is_late() => return Err(self.timed_out()),
                _ => {}
            }
        }
    }

    /// For a child that holds none of the input, whose death is just another refusal.
    pub fn require(&mut self, request: &Request) -> Reply {
        self.ask(request).map_err(|exit| format!("the process {}", exit.detail))?
    }

    /// Lets the child exit as a program would, destructors and all.
    pub fn finish(&mut self) -> Result<(), ChildExit> {
        self.ask(&Request::Exit).map(drop)?;
        self.wait()
    }

    /// Waits for an exit with code 0.
    pub fn wait(&mut self) -> Result<(), ChildExit> {
        while !self.is_late() {
            match self.status() {
                Some(status) if status.success() => return Ok(()),
                Some(status) if !self.pump() => return Err(self.exit(status)),
                _ => {
                    self.pump();
                }
            }
        }
        Err(self.timed_out())
    }

    /// Leaves the child unreaped, so that its id still names its group when that is killed.
    fn status(&self) -> Option<ExitStatus> {
        // SAFETY: a zeroed siginfo is valid, and the fields that are read are those of a child's change of
        // state.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(
                libc::P_PID,
                self.child.id(),
                &mut info,
                libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
            );
            let raw = if info.si_code == libc::CLD_EXITED { info.si_status() << 8 } else { info.si_status() };
            (info.si_pid() != 0).then(|| ExitStatus::from_raw(raw))
        }
    }

    fn is_late(&self) -> bool {
        self.started.elapsed() > self.timeout || is_interrupted()
    }

    /// Waits briefly for bytes from the child, and says whether any came.
    fn pump(&mut self) -> bool {
        let watch =
            |stream: &UnixStream| libc::pollfd { fd: stream.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let mut watched = [watch(&self.channel), watch(&self.output)];
        // SAFETY: the array has the two entries that the call is told of.
        unsafe { libc::poll(watched.as_mut_ptr(), 2, 20) };
        let sinks = [
            (&self.channel, &mut self.replies, LONGEST_REPLY),
            (&self.output, &mut self.last_output, KEPT_OUTPUT),
        ];
        let (mut buffer, mut total) = ([0; 32 << 10], 0);
        for ((mut stream, sink, most), _) in
            sinks.into_iter().zip(watched).filter(|(_, watched)| watched.revents != 0)
        {
            let length = stream.read(&mut buffer).unwrap_or(0);
            sink.extend_from_slice(&buffer[..length]);
            sink.drain(..sink.len().saturating_sub(most));
            total += length;
        }
        if total == 0 {
            // A closed stream is always ready, which would make this a busy loop.
            std::thread::sleep(Duration::from_millis(1));
        }
        total > 0
    }

    fn timed_out(&self) -> ChildExit {
        ChildExit {
            kind: FailureKind::Timeout,
            detail: format!("timed out after {} s{}", self.timeout.as_secs_f64(), self.last_words()),
        }
    }

    fn exit(&self, status: ExitStatus) -> ChildExit {
        match status.code() {
            Some(CHANNEL_LOST) => ChildExit { kind: FailureKind::Exit, detail: CLOSED_CHANNEL.into() },
            Some(code) => ChildExit {
                kind: FailureKind::Exit,
                detail: format!("exited early with code {code}{}", self.last_words()),
            },
            None => {
                let signal = signal_name(status.signal().unwrap_or(0));
                ChildExit {
                    kind: FailureKind::Signal,
                    detail: format!("was killed by {signal}{}", self.last_words()),
                }
            }
        }
    }

    fn last_words(&self) -> String {
        let output = String::from_utf8_lossy(&self.last_output);
        let line = output.lines().map(str::trim).rfind(|line| !line.is_empty());
        line.map(|line| format!("; its last output: {}", text::end_of(line, 600))).unwrap_or_default()
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        // SAFETY: the child leads its own process group and is not yet reaped, so the signal reaches
        // nothing else.
        unsafe { libc::kill(-self.child.id().cast_signed(), libc::SIGKILL) };
        let _ = self.child.kill().and_then(|()| self.child.wait());
        supervise::kill_strays(&self.spared);
    }
}

fn channel_number() -> io::Result<i32> {
    /// Room for the parent's own descriptors, and for those that starting a child takes.
    const FEWEST: libc::rlim_t = 32;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only fills the structure.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    match limit.rlim_cur {
        few @ ..FEWEST => {
            Err(io::Error::other(format!("only {few} files may be open; raise `ulimit -n` to {FEWEST}")))
        }
        most => Ok((most - 1).min(CHANNEL as libc::rlim_t) as i32),
    }
}

fn signal_name(signal: i32) -> String {
    let names = [
        (libc::SIGSEGV, "SIGSEGV"),
        (libc::SIGABRT, "SIGABRT"),
        (libc::SIGBUS, "SIGBUS"),
        (libc::SIGILL, "SIGILL"),
        (libc::SIGFPE, "SIGFPE"),
        (libc::SIGTRAP, "SIGTRAP"),
        (libc::SIGKILL, "SIGKILL"),
    ];
    let name = names.iter().find(|(number, _)| *number == signal).map(|(_, name)| format!(" ({name})"));
    format!("signal {signal}{}", name.unwrap_or_default())
}
