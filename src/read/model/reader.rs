//! Reads the members of several packages in parallel. The largest start first, since the longest bounds
//! the time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::distribution::Distribution;
use super::member::{Content, Depth, Reading, read_entry};
use crate::read::input::Package;
use crate::support::{Core, ReadResult, Unchecked};

/// Size, package and index. Small members stay in archive order, which keeps reads sequential.
type Turn = (Reverse<u64>, usize, usize);
type ReadMember = (usize, ReadResult<Content>);

/// The package is dropped first, so nothing shares it once its channel has closed.
struct Task {
    package: Arc<Package>,
    outcomes: Sender<ReadMember>,
}

struct Queue<'a> {
    reading: &'a Reading<'a>,
    tasks: Mutex<BTreeMap<Turn, Task>>,
    bytes_done: AtomicU64,
    bytes_in_all: AtomicU64,
}

/// Hands on each package in its turn, while up to `at_once` are open. Each comes with a `T` of the caller's.
pub(super) fn read_each<T>(
    mut packages: impl Iterator<Item = (Option<Package>, T)>,
    at_once: usize,
    reading: &Reading,
    mut take: impl FnMut(Option<Distribution>, Unchecked, T),
) {
    let queue = Queue { reading, tasks: Mutex::default(), bytes_done: 0.into(), bytes_in_all: 0.into() };
    rayon::in_place_scope(|scope| {
        let (mut open, mut added, mut taken) = (VecDeque::new(), 0, 0);
        loop {
            while added - taken < at_once
                && let Some((package, tag)) = packages.next()
            {
                added += usize::from(package.is_some());
                let members = package.as_ref().map_or(0, |package| package.entries.len());
                open.push_back((package.map(|package| queue.add(package, added)), tag));
                for _ in 0..members.min(rayon::current_num_threads()) {
                    // Counted from now, or a helper could take the core of a thread that is still waking.
                    let (core, queue) = (Core::occupy(), &queue);
                    scope.spawn(move |_| queue.drain(core));
                }
            }
            let Some((started, tag)) = open.pop_front() else { return };
            taken += usize::from(started.is_some());
            let mut unchecked = Unchecked::default();
            let distribution = started.map(|(package, outcomes)| {
                let contents = outcomes.into_iter().collect();
                let package = Arc::into_inner(package).expect("its tasks are gone");
                Distribution::of(package, contents, reading, &mut unchecked)
            });
            take(distribution, unchecked, tag);
        }
    });
}

/// For packages that are all kept.
pub fn read_all(packages: Vec<Package>, reading: &Reading, unchecked: &mut Unchecked) -> Vec<Distribution> {
    let mut all = Vec::new();
    let packages = packages.into_iter().map(|package| (Some(package), ()));
    read_each(packages, usize::MAX, reading, |distribution, mut own, ()| {
        all.extend(distribution);
        unchecked.unreadable.append(&mut own.unreadable);
    });
    all
}

impl Queue<'_> {
    fn tasks(&self) -> MutexGuard<'_, BTreeMap<Turn, Task>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, package: Package, number: usize) -> (Arc<Package>, Receiver<ReadMember>) {
        let (package, (outcomes, receiver), mut tasks) = (Arc::new(package), mpsc::channel(), self.tasks());
        for (index, entry) in package.entries.iter().enumerate() {
            if self.reading.depth == Depth::Whole || !entry.path.ends_with(".py") {
                self.bytes_in_all.fetch_add(entry.size, Ordering::Relaxed);
                let task = Task { package: package.clone(), outcomes: outcomes.clone() };
                tasks.insert((Reverse(entry.size >> 18), number, index), task);
            }
        }
        self.show_progress(&package, 0);
        (package, receiver)
    }

    fn drain(&self, _core: Core) {
        let _guard = ClearOnPanic(self);
        // In a closure, so that the lock is not held while a member is read.
        let next = || self.tasks().pop_first();
        while let Some(((_, _, index), task)) = next() {
            let entry = &task.package.entries[index];
            if let Some(content) = read_entry(entry, self.reading).transpose() {
                let _ = task.outcomes.send((index, content));
            }
            self.show_progress(&task.package, entry.size);
        }
    }

    fn show_progress(&self, package: &Package, further: u64) {
        let done = self.bytes_done.fetch_add(further, Ordering::Relaxed).wrapping_add(further);
        (self.reading.progress)(&package.name, done, self.bytes_in_all.load(Ordering::Relaxed));
    }
}

/// Otherwise the last thread could take the queue down with it, and leave the caller waiting.
struct ClearOnPanic<'q, 'a>(&'q Queue<'a>);

impl Drop for ClearOnPanic<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.tasks().clear();
        }
    }
}
