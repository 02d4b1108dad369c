//! Reads an ELF file: every scanner in one pass, and then the tables.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::abi::{AbiMarks, BuiltFor};
use super::code::{self, Code};
use super::cuda::{Cuda, DeviceCode, Getters, Marks, section_named};
use super::hip::{Bundles, Hip};
use super::names::{LibraryNames, NameScanner};
use super::pass::{self, Scanner};
use super::startup::{StartupNeed, entry_point, startup_need};
use crate::read::elf::{self, CodeMap, Elf, Region};
use crate::read::input::Entry;
use crate::support::{Limits, ReadResult, Source, file_name, folder_of};

/// The facts of one ELF file. A clone shares the large ones.
#[derive(Clone, Default)]
pub struct File {
    pub path: String,
    /// The path under the installation prefix.
    pub installed: String,
    pub size: u64,
    /// Where its bytes can be read again.
    pub entry: Option<Entry>,
    /// A file on disk has a CRC only where its size does not tell it from another of its SONAME.
    pub checksum: Option<u32>,
    pub elf: Elf,
    pub cuda: Arc<Cuda>,
    /// The AMD device code that the file registers.
    pub hip: Option<Arc<Hip>>,
    /// An initialiser turns on flush-to-zero.
    pub flushes_to_zero: bool,
    pub asks_cpuid: bool,
    pub startup_need: Option<StartupNeed>,
    /// These are set from the start where the whole file was read, and are otherwise read on first use.
    pub library_names: OnceLock<LibraryNames>,
    pub built_for: OnceLock<Option<BuiltFor>>,
}

impl File {
    /// The installed folder, which is the file's `$ORIGIN`.
    pub fn folder(&self) -> &str {
        folder_of(&self.installed)
    }

    pub fn device_code(&self) -> Option<&DeviceCode> {
        self.cuda.device_code.as_ref()
    }

    /// The SONAME, or else the file name.
    pub fn own_name(&self) -> &str {
        self.elf.soname.as_deref().unwrap_or(file_name(&self.path))
    }

    pub fn library_names(&self) -> &LibraryNames {
        self.library_names.get_or_init(|| {
            let mut names = NameScanner::default();
            if self.elf.can_open_libraries() {
                self.search_constants(&mut [&mut names]);
            }
            names.into_names(&self.elf)
        })
    }

    /// The old releases of a package's C interface that alone it runs with.
    pub fn built_for(&self) -> Option<BuiltFor> {
        *self.built_for.get_or_init(|| {
            let mut marks = AbiMarks::default();
            if uses_capsules(&self.elf) {
                self.search_constants(&mut [&mut marks]);
            }
            marks.built_for()
        })
    }

    /// False where none of the callers of `search_constants` would call it.
    pub(super) fn may_search_constants(&self) -> bool {
        self.elf.can_open_libraries() || self.elf.is_python_extension || uses_capsules(&self.elf)
    }

    pub(super) fn constants(&self, size: u64) -> Range<u64> {
        let bytes = match self.elf.sections.as_deref() {
            None => 0..size,
            sections => section_named(sections, ".rodata"),
        };
        bytes.start..bytes.end.min(size)
    }

    /// Reads the file again for its string constants, which are a small part of most files.
    pub(super) fn search_constants(&self, scanners: &mut [&mut dyn Scanner]) {
        let Some(source) = self.entry.as_ref().and_then(|entry| entry.open().ok()) else { return };
        let bytes = self.constants(source.size());
        // The file was read once already, and what was wrong with it has been reported.
        _ = pass::run(&*source, &[Region::of_data(bytes)], scanners);
    }
}

/// `sought` names are looked for beyond the exports.
pub fn read_elf(source: &dyn Source, path: &str, limits: &Limits, sought: &[String]) -> ReadResult<File> {
    let (mut marks, mut getters) = (Marks::new(limits, source.size()), Getters::default());
    let (mut code, mut names, mut bundles) = (Code::default(), NameScanner::default(), Bundles::default());
    let mut abi_marks = AbiMarks::default();
    let scanned = elf::prepare(source, limits).and_then(|regions| {
        pass::run(
            source,
            &regions,
            &mut [&mut bundles, &mut marks, &mut getters, &mut code, &mut names, &mut abi_marks],
        )
    });
    // A bad checksum is the cause of whatever else went wrong.
    source.verify()?;
    scanned?;
    let mut elf = elf::read(source, limits, sought)?;
    elf.is_python_extension |= is_python_2_extension(&elf, path);
    let (flushes_to_zero, startup_need) = read_startup(&code, &elf, source, limits)?;
    Ok(File {
        cuda: Cuda::recognise(marks, &getters, &elf, path)?.into(),
        flushes_to_zero,
        startup_need,
        hip: bundles.of(&elf).map(Arc::new),
        asks_cpuid: code.asks_cpuid,
        library_names: names.into_names(&elf).into(),
        built_for: abi_marks.built_for().filter(|_| uses_capsules(&elf)).into(),
        elf,
        ..File::default()
    })
}

/// Reads what the loader reads, and searches nothing. What only a search finds is left out.
pub fn read_tables(source: &dyn Source, path: &str, limits: &Limits, with_targets: bool) -> ReadResult<File> {
    let elf = elf::prepare(source, limits).and_then(|_| elf::read(source, limits, &[]));
    source.verify()?;
    let elf = elf?;
    let mut marks = Marks::new(limits, source.size());
    let mut hip = None;
    if with_targets {
        marks.hop_to_device_code(&elf, source)?;
        hip = Bundles::hop_through(&elf, source)?.of(&elf).map(Arc::new);
    }
    let cuda = Cuda::recognise(marks, &Getters::default(), &elf, path)?;
    Ok(File { elf, cuda: cuda.into(), hip, ..File::default() })
}

/// A package hands out its C interface as a capsule.
fn uses_capsules(elf: &Elf) -> bool {
    elf.imports("PyCapsule_GetPointer")
}

/// Whether an initialiser turns on flush-to-zero, and what the code that runs on load needs of the CPU.
fn read_startup(
    code: &Code,
    elf: &Elf,
    source: &dyn Source,
    limits: &Limits,
) -> ReadResult<(bool, Option<StartupNeed>)> {
    let is_x86_64 = elf.machine == "x86_64";
    if !elf.kind.runs_on_host() || elf.bits != 64 || !(is_x86_64 || code.may_flush_to_zero()) {
        return Ok((false, None));
    }
    let entry = entry_point(elf);
    let map = CodeMap::read(source, limits, entry.unwrap_or(0))?;
    let is_one_function = |start, end| {
        source.read_up_to(start, end - start).is_ok_and(|bytes| code::runs_through(&bytes, &elf.machine))
    };
    let offsets = Vec::from_iter(map.initialisers.iter().filter_map(|&address| map.offset_of(address)));
    let need = if is_x86_64 { startup_need(source, &map, entry)? } else { None };
    Ok((code.flushes_in(&offsets, is_one_function), need))
}

/// Its entry point is `init` and the module's name, which only Python's presence tells from any function.
fn is_python_2_extension(elf: &Elf, path: &str) -> bool {
    let uses_python = elf.needed.iter().any(|name| file_name(name).starts_with("libpython2"))
        || elf.symbols.imports().any(|symbol| symbol.name.starts_with(b"Py_InitModule"));
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let is_entry = |name: &[u8]| {
        name.strip_prefix(b"init").is_some_and(|module| {
            stem.as_bytes() == module || stem.as_bytes() == [module, b"module"].concat()
        })
    };
    uses_python
        && elf.kind == elf::Kind::SharedLibrary
        && elf.symbols.exports().any(|symbol| is_entry(symbol.name))
}

/// Takes all of `source` as data, so that a fuzzer need not find an ELF header first.
#[cfg(fuzzing)]
pub fn read_device_code(source: &dyn Source, limits: &Limits) -> ReadResult<Cuda> {
    let mut marks = Marks::new(limits, source.size());
    let whole = Region::of_data(0..source.size());
    let mut bundles = Bundles::default();
    pass::run(source, &[whole], &mut [&mut bundles, &mut marks])?;
    bundles.within(0..source.size());
    let elf = Elf { kind: elf::Kind::SharedLibrary, ..Elf::default() };
    Cuda::recognise(marks, &Getters::default(), &elf, "ext.so")
}
