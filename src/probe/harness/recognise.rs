//! Tells NVIDIA's files among those that a child maps from this machine.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use crate::read::scan::cuda::Identity;
use crate::read::scan::cuda::libraries::{self, Role};
use crate::read::scan::read_elf;
use crate::support::{DiskFile, Limits, Source, is_library_path};

/// Stubs and runtimes are far smaller, so a larger file is recognised by its name and is not read.
const LARGEST_READ: u64 = 4 << 20;

/// What a file is, and for a runtime its major.
pub type Recognised = Option<(Identity, Option<u32>)>;

#[derive(Default)]
pub struct Recogniser(RefCell<HashMap<String, Recognised>>);

impl Recogniser {
    pub fn recognise(&self, path: &str) -> Recognised {
        *self.0.borrow_mut().entry(path.into()).or_insert_with(|| recognise(path))
    }

    pub fn is_stub(&self, path: &Path) -> bool {
        matches!(self.recognise(&path.to_string_lossy()), Some((Identity::Stub, _)))
    }
}

fn recognise(path: &str) -> Recognised {
    // Device nodes are mapped too, and opening one is not harmless.
    let source = DiskFile::open(Some(Path::new(path)).filter(|path| path.is_file())?).ok()?;
    if source.size() <= LARGEST_READ {
        return read_elf(&source, path, &Limits::default(), &[]).ok()?.cuda.identity_and_major();
    }
    let is_driver = is_library_path(path) && libraries::role_of(path) == Some(Role::Driver);
    is_driver.then_some((Identity::Driver, None))
}
