//! Lets a signal to stop wait for a clean-up.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicI32, Ordering};

/// SIGXFSZ comes with a write that fails, and so needs the same clean-up.
const SIGNALS: [i32; 5] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXFSZ];

static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// A signal that arrives while this value lives takes effect when the value is dropped.
pub struct Deferral([libc::sighandler_t; SIGNALS.len()]);

extern "C" fn catch(signal: i32) {
    CAUGHT.store(signal, Ordering::Relaxed);
}

pub fn is_interrupted() -> bool {
    CAUGHT.load(Ordering::Relaxed) != 0
}

pub fn refuse_if_interrupted() -> io::Result<()> {
    if is_interrupted() { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// As `io::copy`, but it stops soon after a signal.
pub fn copy(from: &mut dyn Read, to: &mut impl Write) -> io::Result<()> {
    const PIECE: u64 = 4 << 20;
    while io::copy(&mut from.take(PIECE), to)? == PIECE && !is_interrupted() {}
    refuse_if_interrupted()
}

impl Deferral {
    pub fn start() -> Self {
        // SAFETY: the handler only stores to an atomic, and these calls take no pointers.
        let install = |signal| unsafe {
            let previous = libc::signal(signal, catch as *const () as libc::sighandler_t);
            if previous == libc::SIG_IGN {
                libc::signal(signal, previous);
            }
            previous
        };
        Self(SIGNALS.map(install))
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        for (signal, handler) in SIGNALS.into_iter().zip(self.0) {
            // SAFETY: these are the handlers that were there before.
            unsafe {
                libc::signal(signal, handler);
                if CAUGHT.load(Ordering::Relaxed) == signal {
                    libc::raise(signal);
                }
            }
        }
    }
}
