//! Loads libraries into this process and calls them.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::probe::protocol::{HOST_NAME, MOST_ARGUMENTS, Request, Word};

#[derive(Default)]
pub struct Libraries(HashMap<String, *mut c_void>);

// Running foreign code is this module's purpose, and the parent expects that it may crash. The SAFETY
// notes cover only this side of each call.
impl Libraries {
    pub fn answer(&mut self, request: &Request) -> Result<Value, String> {
        Ok(match request {
            Request::Hello | Request::Exit => Value::Null,
            Request::Load { path, is_global } => {
                let scope = if *is_global { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
                // SAFETY: the path is a C string.
                let handle = unsafe { libc::dlopen(c_string(path)?.as_ptr(), libc::RTLD_NOW | scope) };
                if handle.is_null() {
                    return Err(loader_error());
                }
                self.0.insert(path.clone(), handle);
                Value::Null
            }
            Request::Resolve { path, function } => json!(self.resolve(path, function)? as u64),
            Request::Call { path, function, arguments } => {
                json!(call(self.resolve(path, function)?, arguments))
            }
            Request::Text { path, function } => json!(text_at(call(self.resolve(path, function)?, &[])[0])),
            Request::Host { function, arguments } => {
                let host = self.0.keys().find(|path| path.ends_with(HOST_NAME)).ok_or("no host is loaded")?;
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
            Request::Prefer { .. }
            | Request::LoadModule { .. }
            | Request::ImportPackage { .. }
            | Request::ImportTorch => {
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
