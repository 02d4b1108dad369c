//! Counts the threads that are at work, so that a helper starts only on a core that would be idle.

use std::sync::atomic::{AtomicUsize, Ordering};

static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Occupies one of the `--jobs` cores until it is dropped.
pub struct Core(());

impl Core {
    pub fn occupy() -> Self {
        BUSY.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    /// A free core besides the caller's.
    pub fn spare() -> Option<Self> {
        let take = |busy: usize| (busy.max(1) < rayon::current_num_threads()).then_some(busy + 1);
        BUSY.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok().map(|_| Self(()))
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Ordering::Relaxed);
    }
}
