//! Recognises NVIDIA's runtime, driver, stubs and device code inside an ELF file.

mod fatbin;
pub mod libraries;
mod scan;
pub mod target;
mod toolkit;

use std::collections::BTreeSet;
use std::fmt;
use std::io;

use crate::elf::{Elf, Kind, Symbol};
use crate::support::library_name::LibraryName;
use crate::support::limits::Limits;
use crate::support::source::Source;
pub use fatbin::DeviceCode;
use libraries::{Library, Role};
pub use scan::{NameString, Scan, scan};

/// Which of NVIDIA's own files this is.
#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    Runtime,
    Driver,
    Stub,
}

impl Identity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runtime => "runtime",
            Self::Driver => "driver",
            Self::Stub => "stub",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: Option<u32>,
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.major)?;
        self.minor.map_or(Ok(()), |minor| write!(formatter, ".{minor}"))
    }
}

#[derive(Default)]
pub struct Cuda {
    pub identity: Option<Identity>,
    /// Whether the runtime is linked in. False for the runtime itself.
    pub static_runtime: bool,
    /// Of the static runtime, or of the runtime that this file is.
    pub runtime_version: Option<Version>,
    pub name_strings: BTreeSet<NameString>,
    pub device_code: Option<DeviceCode>,
    /// Found once, since several rules ask and most symbols are something else.
    api_symbols: Vec<(usize, &'static Library)>,
}

impl Cuda {
    pub fn recognise(
        scan: Scan,
        elf: &Elf,
        path: &str,
        source: &dyn Source,
        limits: &Limits,
    ) -> io::Result<Self> {
        if !elf.kind.runs_on_host() {
            return Ok(Self::default());
        }
        let own_name = LibraryName::parse(elf.soname.as_deref().unwrap_or(path));
        let identity = identify(&scan, elf, &own_name);
        let static_runtime = identity.is_none() && scan.holds_runtime();
        let scanned_version = || scan.runtime_version().filter(|_| scan.holds_runtime());
        let runtime_version = match identity {
            Some(Identity::Runtime) => {
                let named = own_name.major().map(|major| Version { major, minor: None });
                scanned_version().or(named)
            }
            _ => scanned_version().filter(|_| static_runtime),
        };
        let device_code = DeviceCode::classify(scan.images, elf.sections.as_deref(), source, limits)?;
        let owned =
            |(index, symbol): (usize, Symbol)| Some((index, libraries::owner_of_symbol(symbol.name)?));
        let api_symbols = elf.symbols.all().enumerate().filter_map(owned).collect();
        Ok(Self {
            identity,
            static_runtime,
            runtime_version,
            name_strings: scan.name_strings,
            device_code,
            api_symbols,
        })
    }

    /// The symbols of `elf`, this same file, that belong to the API of one of NVIDIA's libraries.
    pub fn api_symbols<'a>(&'a self, elf: &'a Elf) -> impl Iterator<Item = (Symbol<'a>, &'static Library)> {
        self.api_symbols.iter().map(|&(index, library)| (elf.symbols.get(index), library))
    }
}

fn identify(scan: &Scan, elf: &Elf, own_name: &LibraryName) -> Option<Identity> {
    const LARGEST_STUB_FUNCTION: u32 = 32;
    const SMALLEST_DRIVER_API: usize = 100;
    if elf.kind != Kind::SharedLibrary {
        return None;
    }
    let functions =
        || elf.symbols.exports().filter(|symbol| symbol.function && !symbol.name.starts_with(b"_"));
    let all_tiny =
        functions().next().is_some() && functions().all(|symbol| symbol.size <= LARGEST_STUB_FUNCTION);
    let has_driver_api = || {
        let is_driver_function =
            |name| libraries::owner_of_symbol(name).is_some_and(|library| library.stem.as_str() == "libcuda");
        functions().filter(|symbol| is_driver_function(symbol.name)).count() >= SMALLEST_DRIVER_API
    };
    // A shim that forwards to the real driver has tiny functions too, but it imports something.
    let self_contained = elf.symbols.imports().all(|symbol| symbol.weak);
    let role = libraries::by_stem(own_name.stem).map(|library| library.role);
    let defines_runtime_version =
        || elf.version_definitions.iter().any(|version| libraries::is_runtime(&LibraryName::parse(version)));
    if all_tiny && (scan.holds_stub_message() || (self_contained && has_driver_api())) {
        Some(Identity::Stub)
    } else if role == Some(Role::Driver) || (scan.names_kernel_device() && has_driver_api()) {
        Some(Identity::Driver)
    } else if role == Some(Role::Runtime) || (scan.holds_runtime() && defines_runtime_version()) {
        Some(Identity::Runtime)
    } else {
        None
    }
}
