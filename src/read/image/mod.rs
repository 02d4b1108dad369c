//! Container images and root folders, as target systems. Nothing is unpacked, and nothing is run.

mod dockerfile;
mod driver;
mod extents;
mod flatten;
mod keep;
mod layer;
mod ld_config;
mod manifest;
mod open;
mod python;
mod require;
mod sparse;
mod start;
mod stream;
mod user;

pub use driver::{CopyKind, DriverCopy};
pub use open::{Image, with_tag};
pub use require::DriverRequirement;
pub use start::{CAPABILITIES, MissingCapability};

/// The bytes as a saved image or a root, and as a requirement on the driver.
#[cfg(fuzzing)]
pub fn read_all(bytes: &[u8]) {
    use crate::support::Limits;

    let limits = Limits { inflated_size: 16 << 20, members: 10_000, ..Limits::default() };
    let keeping = keep::Keeping { limits: &limits, whole_elf_files: false, blobs: false };
    if let Ok(mut image) =
        Image::of_tar(std::sync::Arc::new(bytes.to_vec()), manifest::ManifestChoice::default(), keeping)
    {
        _ = image.environment(None, &limits);
        let copies = image.driver_copies(&limits);
        image.dockerfile(&[], &Default::default(), &Vec::from_iter(&copies));
        image.driver_requirements();
    }
    let text = String::from_utf8_lossy(bytes).into_owned();
    DriverRequirement { variable: String::new(), text }.excludes("535".parse().ok(), "90".parse().ok());
}
