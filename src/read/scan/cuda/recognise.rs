//! Recognises NVIDIA's runtime, driver, stubs and device code inside an ELF file.

use super::device_code::DeviceCode;
use super::getter::Getters;
use super::libraries::{self, Library, Role};
use super::marks::Marks;
use super::version::Version;
use crate::read::elf::{Elf, Kind, Symbol};
use crate::support::{LibraryName, ReadResult};

/// Which of NVIDIA's own files this is.
#[apply(choice)]
pub enum Identity {
    Runtime,
    Driver,
    Stub,
}

#[derive(Default)]
pub struct Cuda {
    pub identity: Option<Identity>,
    /// Whether the runtime is linked in. False for the runtime itself.
    pub static_runtime: bool,
    /// Of the static runtime, or of the runtime that this file is.
    pub runtime_version: Option<Version>,
    pub device_code: Option<DeviceCode>,
    /// Found once, since several rules ask and most symbols are something else.
    api_symbols: Vec<(usize, &'static Library)>,
}

impl Cuda {
    pub fn recognise(marks: Marks, getters: &Getters, elf: &Elf, path: &str) -> ReadResult<Self> {
        if !elf.kind.runs_on_host() {
            return Ok(Self::default());
        }
        let own_name = LibraryName::parse(elf.soname.as_deref().unwrap_or(path));
        let owned =
            |(index, symbol): (usize, Symbol)| Some((index, libraries::owner_of_symbol(symbol.name)?));
        let api_symbols = elf.symbols.all().enumerate().filter_map(owned).collect();
        let mut cuda = Self { api_symbols, ..Self::default() };
        cuda.identity = cuda.identify(&marks, elf, &own_name);
        cuda.static_runtime = cuda.identity.is_none() && marks.holds_runtime();
        let scanned = getters.version().or(marks.runtime_major()).filter(|_| marks.holds_runtime());
        cuda.runtime_version = match cuda.identity {
            Some(Identity::Runtime) => {
                scanned.or(own_name.major().map(|major| Version { major, minor: None }))
            }
            Some(_) => None,
            None => scanned,
        };
        cuda.device_code = DeviceCode::classify(
            marks.objects,
            elf.sections.as_deref(),
            libraries::dispatches_by_gpu(own_name.stem),
        )?;
        Ok(cuda)
    }

    /// Which of NVIDIA's files this is, and for a runtime its major.
    pub fn identity_and_major(&self) -> Option<(Identity, Option<u32>)> {
        Some((self.identity?, self.runtime_version.map(|version| version.major)))
    }

    /// The symbols of `elf`, this same file, that belong to the API of one of NVIDIA's libraries.
    pub fn api_symbols<'a>(&'a self, elf: &'a Elf) -> impl Iterator<Item = (Symbol<'a>, &'static Library)> {
        self.api_symbols.iter().map(|&(index, library)| (elf.symbols.get(index), library))
    }

    fn identify(&self, marks: &Marks, elf: &Elf, own_name: &LibraryName) -> Option<Identity> {
        const LARGEST_STUB_FUNCTION: u32 = 32;
        const SMALLEST_DRIVER_API: usize = 100;
        if elf.kind != Kind::SharedLibrary {
            return None;
        }
        let is_function =
            |symbol: &Symbol| symbol.exported && symbol.function && !symbol.name.starts_with(b"_");
        let functions = || elf.symbols.definitions().filter(is_function);
        let all_tiny =
            functions().next().is_some() && functions().all(|symbol| symbol.size <= LARGEST_STUB_FUNCTION);
        let has_driver_api = || {
            let api = self.api_symbols(elf).filter(|(_, library)| library.stem.as_str() == "libcuda");
            api.filter(|(symbol, _)| is_function(symbol)).count() >= SMALLEST_DRIVER_API
        };
        // A shim that forwards to the real driver has tiny functions too, but it imports something.
        let self_contained = elf.symbols.imports().all(|symbol| symbol.weak);
        let role = libraries::by_stem(own_name.stem).map(|library| library.role);
        let defines_runtime_version =
            || elf.version_definitions.iter().any(|version| libraries::is_runtime(version));
        if all_tiny && (marks.holds_stub_message() || (self_contained && has_driver_api())) {
            Some(Identity::Stub)
        } else if role == Some(Role::Driver) || (marks.names_kernel_device() && has_driver_api()) {
            Some(Identity::Driver)
        } else if role == Some(Role::Runtime) || (marks.holds_runtime() && defines_runtime_version()) {
            Some(Identity::Runtime)
        } else {
            None
        }
    }
}
