//! The table about this machine's driver.

use itertools::Itertools;

use super::define::{Defined, Definition};
use super::schema::Mark;

pub const DRIVER_FAULT: &str = "driver-fault";

pub fn driver_fault<'a>() -> Defined<'a> {
    let about = "Under `doctor` on an environment that has GPU packages, this machine's NVIDIA driver, if it \
                 does not start.";
    let mut table = Definition::per_input(DRIVER_FAULT, about, |at| at.context.driver_fault);
    table.mark(|_| Mark::new("driver", "libcuda.so.1"));
    table.column("path", "The file that the loader finds, or else its name", |row| {
        row.file.as_ref().map_or("libcuda.so.1".into(), |file| file.display().to_string())
    });
    table.column("status", "What `cuInit` returns, if it does", |row| row.status);
    table.column("detail", "That in words, or else how the driver failed", |row| row.detail.as_str());
    table.column("on-library-path", "LD_LIBRARY_PATH leads to the file", |row| row.other_folders.is_some());
    table.column("other-folders", "The rest of LD_LIBRARY_PATH, joined by `:`", |row| {
        row.other_folders.iter().flatten().map(|folder| folder.display()).join(":")
    });
    table.column("next", "The driver that the loader would find without that file", |row| {
        Some(row.next.as_ref()?.display().to_string())
    });
    table.column("visible-devices", "CUDA_VISIBLE_DEVICES", |row| row.visible_devices.as_deref());
    table.column("turned-off", "That variable is empty or `-1`, which hides every GPU on purpose", |row| {
        matches!(row.visible_devices.as_deref(), Some("" | "-1"))
    });
    table.done()
}
