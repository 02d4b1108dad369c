//! Makes sure that nothing outlives a probe, even when the user interrupts it.

use crate::support::interrupt::Deferral;

/// While it lives, orphans of a child become this process's, and a signal to stop waits for the clean-up.
pub struct Supervisor {
    on_child: libc::sighandler_t,
    _signals: Deferral,
}

impl Supervisor {
    pub fn start() -> Self {
        // SAFETY: the call takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        // Where the caller left SIGCHLD ignored, children vanish without an exit status.
        // SAFETY: as above.
        let on_child = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Self { on_child, _signals: Deferral::start() }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // SAFETY: this is the handler that was there before.
        unsafe { libc::signal(libc::SIGCHLD, self.on_child) };
    }
}

/// The ids of this process's children.
pub fn children() -> Vec<i32> {
    // SAFETY: a zeroed siginfo is valid, and WNOWAIT leaves any child as it is.
    let has_any = unsafe {
        libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT)
    } == 0;
    if !has_any {
        return Vec::new();
    }
    let own = std::process::id().to_string();
    let child = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        (String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)? == own).then_some(pid)
    };
    let Ok(processes) = std::fs::read_dir("/proc") else { return Vec::new() };
    processes.filter_map(|entry| child(entry.ok()?)).collect()
}

/// Kills every child except the `spared`, and then the orphans that this process inherits.
pub fn kill_strays(spared: &[i32]) {
    loop {
        let mut has_reaped = false;
        for pid in children().into_iter().filter(|pid| !spared.contains(pid)) {
            // SAFETY: an unreaped child's id cannot have been reused.
            has_reaped |= unsafe {
                libc::kill(pid, libc::SIGKILL) == 0 && libc::waitpid(pid, std::ptr::null_mut(), 0) == pid
            };
        }
        if !has_reaped {
            return;
        }
    }
}
