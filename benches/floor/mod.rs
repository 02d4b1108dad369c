//! The least time that reading wheels could take: zlib-rs inflates their members from memory, and no more.

use std::cmp::Reverse;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use crate::measure::Cost;

/// The deflate streams of the ELF and Python members, largest first.
pub struct Members(Vec<(u64, Vec<u8>)>);

impl Members {
    pub fn of(wheels: &[PathBuf]) -> Self {
        let mut members = Vec::from_iter(wheels.iter().flat_map(members_of));
        members.sort_by_key(|(size, _)| Reverse(*size));
        Self(members)
    }

    /// The largest member's time, or the total over the cores, whichever is longer. One core does the work.
    pub fn floor(&self, cores: usize) -> Cost {
        let mut buffer = buffer();
        let seconds = Vec::from_iter(self.0.iter().map(|(_, stream)| inflate(stream, &mut buffer)));
        let even_share = seconds.iter().sum::<f64>() / cores as f64;
        cost(seconds.into_iter().fold(even_share, f64::max))
    }

    /// What the same work takes on the cores at once, which may share caches or be threads of one core.
    #[allow(dead_code, reason = "not every benchmark compares with it")]
    pub fn on_all_cores(&self, cores: usize) -> Cost {
        let queue = Mutex::new(self.0.iter());
        let next = || queue.lock().unwrap().next();
        let drain = || {
            let mut buffer = buffer();
            while let Some((_, stream)) = next() {
                inflate(stream, &mut buffer);
            }
        };
        cost(timed(|| std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(drain))))))
    }
}

fn members_of(wheel: &PathBuf) -> Vec<(u64, Vec<u8>)> {
    let mut archive = zip::ZipArchive::new(File::open(wheel).unwrap()).unwrap();
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let (mut member, mut magic) = (archive.by_index(index).unwrap(), [0; 4]);
        let is_elf = member.read_exact(&mut magic).is_ok() && magic == *b"\x7fELF";
        let is_read = is_elf || member.name_raw().ends_with(b".py");
        if !is_read || member.compression() != zip::CompressionMethod::DEFLATE {
            continue;
        }
        let (size, mut stream) = (member.size(), Vec::new());
        drop(member);
        archive.by_index_raw(index).unwrap().read_to_end(&mut stream).unwrap();
        members.push((size, stream));
    }
    members
}

fn buffer() -> Vec<u8> {
    vec![0; 256 << 10]
}

/// Gives the seconds that it took.
fn inflate(stream: &[u8], buffer: &mut [u8]) -> f64 {
    let mut inflater = flate2::bufread::DeflateDecoder::new(stream);
    timed(|| while inflater.read(buffer).unwrap() > 0 {})
}

fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

fn cost(seconds: f64) -> Cost {
    Cost { seconds, mebibytes: 0.0, code: 0 }
}
