//! What the parent asks of a child: one line of JSON for each request, and one for its reply.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// As many arguments as a child can pass in registers and on the stack.
pub const MOST_ARGUMENTS: usize = 8;
/// The file name by which the embedded child knows the host among its libraries.
pub const HOST_NAME: &str = "libelfcheck_host.so";
/// Set in the child's environment, to the descriptor that requests and replies travel on.
pub const MARKER: &str = "ELFCHECK_PROBE_CHILD";
/// The descriptor of the channel, if the limit allows. Libraries write to low descriptors.
pub const CHANNEL: i32 = 200;
/// The exit code of a child that finds that descriptor closed.
pub const CHANNEL_LOST: i32 = 213;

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
    ImportPackage {
        name: String,
    },
    ImportTorch,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Number(u64),
    Buffer(Vec<u8>),
}

impl Request {
    pub fn load(path: &Path, is_global: bool) -> Self {
        Self::Load { path: path.to_string_lossy().into(), is_global }
    }

    pub fn host(function: &str, arguments: Value) -> Self {
        Self::Host { function: function.into(), arguments }
    }
}
