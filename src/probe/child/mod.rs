//! The embedded child: this binary, run again, doing what the parent asks and nothing else.

mod libraries;

use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;

use serde::Deserialize;
use serde_json::{Value, json};

use super::protocol::{CHANNEL_LOST, MARKER, Request};
use libraries::Libraries;

/// Serves requests if this process is a probe's child, and says whether it was.
pub fn serve_if_child() -> bool {
    // The variable alone may have leaked into a real check, which must then not pass for having said nothing.
    let descriptor = std::env::var(MARKER).ok().and_then(|number| number.parse().ok());
    let Some((descriptor, identity)) = descriptor.and_then(|number| Some((number, socket_at(number)?)))
    else {
        return false;
    };
    if std::env::args_os().len() > 1 {
        return false;
    }
    // SAFETY: the parent put a socket there, and nothing else in this process uses that descriptor.
    let channel = unsafe { UnixStream::from_raw_fd(descriptor) };
    // Never closed here, since the library may have closed it already.
    let channel = &*Box::leak(Box::new(channel));
    let (pid, mut libraries) = (std::process::id(), Libraries::default());
    for line in BufReader::new(channel).lines().map_while(Result::ok) {
        let Ok(message) = serde_json::from_str::<Value>(&line) else { break };
        let Ok(request) = Request::deserialize(&message) else { break };
        let reply = match libraries.answer(&request) {
            Ok(value) => json!({ "ticket": message["ticket"], "value": value }),
            Err(error) => json!({ "ticket": message["ticket"], "error": error }),
        };
        if std::process::id() != pid {
            // SAFETY: a copy that the library forked must end without answering, or running destructors.
            unsafe { libc::_exit(0) };
        }
        if socket_at(descriptor) != Some(identity) {
            // SAFETY: there is no other way left to tell the parent.
            unsafe { libc::_exit(CHANNEL_LOST) };
        }
        if (&mut &*channel).write_all(format!("\n{reply}\n").as_bytes()).is_err()
            || matches!(request, Request::Exit)
        {
            break;
        }
    }
    true
}

/// The inode of the socket at a descriptor.
fn socket_at(descriptor: i32) -> Option<u64> {
    let found = std::fs::metadata(format!("/proc/self/fd/{descriptor}")).ok()?;
    found.file_type().is_socket().then(|| found.ino())
}
