//! The tables about this machine's driver, and about a running process.

use itertools::Itertools;

use super::define::{Defined, Definition};
use super::schema::Mark;
use crate::support::{file_name, first_few};

pub const DRIVER_FAULT: &str = "driver-fault";
pub const MAPPING_FAULT: &str = "mapping-fault";

pub fn driver_fault<'a>() -> Defined<'a> {
    let about = "Under `doctor` on an environment that has GPU packages, this machine's NVIDIA driver, if it \
                 does not start.";
    let mut table = Definition::per_input(DRIVER_FAULT, about, |at| at.context.driver_fault);
    table.mark(|row| Mark::new("driver", "libcuda.so.1").on_hosts(row.at.expect, |_| false));
    table.column("path", "The file that the loader finds, or else its name", |row| {
        row.file.as_ref().map_or("libcuda.so.1".into(), |file| file.display().to_string())
    });
    table.column("status", "What `cuInit` returns, if it does", |row| row.status);
    table.column("detail", "That in words, or else how the driver failed", |row| row.detail.as_str());
    table.column("on-library-path", "LD_LIBRARY_PATH leads to the file", |row| row.other_folders.is_some());
    table.column("preloaded", "LD_PRELOAD names the file", |row| row.is_preloaded);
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
    table.column("absent", "The machine has NVIDIA's hardware, and the loader finds no driver", |row| {
        row.absence.is_some()
    });
    table.column("kernel-module", "The driver is absent, though its kernel module is loaded", |row| {
        Some(row.absence.as_ref()?.has_kernel_module)
    });
    table.column("unsearched", "A folder that has the absent driver", |row| row.absence.as_ref()?.unsearched);
    table.done()
}

pub fn mapping_fault<'a>() -> Defined<'a> {
    let about =
        "Under `doctor --pid`, something that is wrong with the libraries that the process has mapped.";
    let mut table = Definition::per_input(MAPPING_FAULT, about, |at| at.context.mapping_faults);
    table.mark(|row| Mark::new("", file_name(&row.paths[0])).on_hosts(row.at.expect, |_| false));
    table.column("kind", "What is wrong", |row| row.kind);
    table.column("paths", "The first few of the libraries, and a count", |row| first_few(&row.paths, 4));
    table.column("holder", "The package that has its own copy of a system's library", |row| {
        row.holder.as_deref()
    });
    table.done()
}
