//! The embedded child: this binary, run again, doing what the parent asks and nothing else.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::MOST_ARGUMENTS;

/// Set in the child's environment.
pub const MARKER: &str = "ELFCHECK_PROBE_CHILD";
/// The descriptor that requests and replies travel on, clear of the low ones that libraries write to.
pub const CHANNEL: i32 = 200;

/// `probe/python_host.py` has a method for each, and a few of its own.
#[derive(Serialize, Deserialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Request {
    Hello,
    Load {
        path: String,
        is_global: bool,
    },
    Resolve {
        path: String,
        function: String,
    },
    /// Replies with the result, then the first word of each buffer.
    Call {
        path: String,
        function: String,
        arguments: Vec<Word>,
    },
    /// Calls a function that returns a C string, or NULL.
    Text {
        path: String,
        function: String,
    },
    /// Calls a function of the host, which is the library that has one of that name.
    Host {
        function: String,
        arguments: Value,
    },
    Maps,
    Peek {
        addresses: Vec<u64>,
    },
    Exit,
    Prefer {
        path: String,
    },
    LoadModule {
        path: String,
        root: String,
    },
    ImportTorch,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Number(u64),
    Buffer(Vec<u8>),
}

#[derive(Default)]
struct Libraries(HashMap<String, *mut c_void>);

/// Serves requests if this process is a probe's child, and says whether it was.
pub fn serve_if_child() -> bool {
    if std::env::var_os(MARKER).is_none() {
        return false;
    }
    // SAFETY: the parent put a socket there, and nothing else in this process uses that descriptor.
    let channel = unsafe { UnixStream::from_raw_fd(CHANNEL) };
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
        if (&mut &*channel).write_all(format!("\n{reply}\n").as_bytes()).is_err()
            || matches!(request, Request::Exit)
        {
            break;
        }
    }
    true
}

// Running foreign code is this module's purpose, and the parent expects that it may crash. The SAFETY
// notes cover only this side of each call.
impl Libraries {
    fn answer(&mut self, request: &Request) -> Result<Value, String> {
        Ok(match request {
            Request::Hello | Request::Exit => Value::Null,
            Request::Load { path, is_global } => {
                let scope = if *is_global { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
                // SAFETY: the path is a C string.
                let handle = unsafe { libc::dlopen(c_string(path)?.as_ptr(), libc::RTLD_NOW | scope) };
                self.0.insert(
                    path.clone(),
                    Some(handle).filter(|handle| !handle.is_null()).ok_or_else(loader_error)?,
                );
                Value::Null
            }
            Request::Resolve { path, function } => json!(self.resolve(path, function)? as u64),
            Request::Call { path, function, arguments } => {
                json!(call(self.resolve(path, function)?, arguments))
            }
            Request::Text { path, function } => json!(text_at(call(self.resolve(path, function)?, &[])[0])),
            Request::Host { function, arguments } => {
                let host = self
                    .0
                    .keys()
                    .find(|path| path.ends_with(super::workspace::HOST_NAME))
                    .ok_or("no host is loaded")?;
                let mut words = vec![Word::Buffer(vec![])];
                words.extend(Vec::<Word>::deserialize(arguments).map_err(|error| error.to_string())?);
                let results = call(self.resolve(host, &format!("host_{function}"))?, &words);
                text_at(results[0]).map_or(Ok(json!(results[1])), Err)?
            }
            Request::Maps => json!(String::from_utf8_lossy(
                &std::fs::read("/proc/self/maps").map_err(|error| error.to_string())?
            )),
            // SAFETY: the parent sends only addresses inside readable mappings.
            Request::Peek { addresses } => {
                addresses.iter().map(|&at| unsafe { (at as *const u64).read_unaligned() }).collect()
            }
            Request::Prefer { .. } | Request::LoadModule { .. } | Request::ImportTorch => {
                return Err("this needs Python".into());
            }
        })
    }

    fn resolve(&self, path: &str, function: &str) -> Result<*mut c_void, String> {
        let handle = *self.0.get(path).ok_or_else(|| format!("{path} is not loaded"))?;
        // SAFETY: the handle came from dlopen and is never closed.
        let address = unsafe { libc::dlsym(handle, c_string(function)?.as_ptr()) };
        if address.is_null() { Err(loader_error()) } else { Ok(address) }
    }
}

fn call(address: *mut c_void, arguments: &[Word]) -> Vec<u64> {
    let mut words = [0; MOST_ARGUMENTS];
    let mut buffers = Vec::new();
    for (word, argument) in words.iter_mut().zip(arguments) {
        *word = match argument {
            Word::Number(number) => *number,
            Word::Buffer(bytes) => {
                // A library may keep the address, so the buffer is never freed.
                let buffer = vec![0u64; bytes.len() / 8 + 1].leak().as_mut_ptr();
                // SAFETY: the buffer is longer than the bytes.
                unsafe { buffer.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
                buffers.push(buffer);
                buffer as u64
            }
        };
    }
    type Function = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u64;
    // SAFETY: in the 64-bit C conventions, a function of fewer integer arguments ignores the rest.
    let function = unsafe { std::mem::transmute::<*mut c_void, Function>(address) };
    let [a, b, c, d, e, f, g, h] = words;
    let result = function(a, b, c, d, e, f, g, h);
    // SAFETY: each buffer holds at least one word.
    std::iter::once(result).chain(buffers.into_iter().map(|buffer| unsafe { *buffer })).collect()
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

fn text_at(address: u64) -> Option<String> {
    // SAFETY: callers pass NULL or a C string.
    (address != 0).then(|| unsafe { CStr::from_ptr(address as *const c_char) }.to_string_lossy().into())
}

fn loader_error() -> String {
    // SAFETY: dlerror returns NULL or a C string.
    text_at(unsafe { libc::dlerror() } as u64).unwrap_or_else(|| "the loader gave no reason".into())
}
