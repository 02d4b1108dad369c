//! `elfcheck doctor` on an image, beside the time that decompressing its layers takes. The argument names
//! a tar with layers in gzip.

mod measure;

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::time::Instant;

use measure::{Cost, medians, once};
use rayon::prelude::*;

/// The offset and the size of each, the largest first.
fn layers(path: &str) -> Vec<(u64, u64)> {
    let mut archive = tar::Archive::new(File::open(path).unwrap());
    let layer = |mut entry: tar::Entry<File>| {
        let mut magic = [0; 2];
        entry.read_exact(&mut magic).ok().filter(|()| magic == [0x1f, 0x8b])?;
        Some((entry.raw_file_position(), entry.size()))
    };
    let mut layers =
        Vec::from_iter(archive.entries_with_seek().unwrap().map(Result::unwrap).filter_map(layer));
    layers.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    layers
}

/// With zlib-rs, side by side, and with nothing kept or hashed.
fn decompress(path: &str, layers: &[(u64, u64)]) -> Cost {
    let started = Instant::now();
    layers.iter().par_bridge().for_each(|&(offset, size)| {
        let (mut file, mut buffer) = (File::open(path).unwrap(), vec![0; 256 << 10]);
        file.seek(SeekFrom::Start(offset)).unwrap();
        let mut decoder =
            flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(256 << 10, file.take(size)));
        while decoder.read(&mut buffer).unwrap() > 0 {}
    });
    Cost { seconds: started.elapsed().as_secs_f64(), mebibytes: 0.0, code: 0 }
}

fn main() {
    measure::serve_if_helper();
    let runs = measure::runs();
    println!("Medians of {runs} runs, and peak memory.\n");
    println!("| Image | Layers | `doctor` | Decompressing | Times that |");
    println!("|---|---|---|---|---|");
    for path in measure::arguments() {
        let layers = layers(&path);
        let doctor = [
            env!("CARGO_BIN_EXE_elfcheck"),
            "doctor",
            "--isolated",
            "--cuda-arch=90",
            "--cuda-driver=580",
            &path,
        ];
        let [floor, ours] =
            medians(&Vec::from_iter((0..runs).map(|_| [decompress(&path, &layers), once(&doctor)])));
        assert!(matches!(ours.code, 0 | 1), "{path} was not checked");
        let ratio = ours.seconds / floor.seconds;
        println!("| {path} | {} | {ours} | {:.3} s | {ratio:.2} |", layers.len(), floor.seconds);
    }
}
