//! Reads an ELF file as the loader does: through its program headers.

mod dynamic;
mod image;
pub mod relocations;
mod sections;
mod symbols;
mod versions;

use std::io;
use std::ops::Range;

use object::Endianness;
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::FileHeader;

use crate::support::limits::Limits;
use crate::support::source::{Source, invalid};
use image::Image;
pub use sections::Section;
pub use symbols::{Symbol, SymbolTable};
pub use versions::VersionNeed;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    SharedLibrary,
    Executable,
    StaticExecutable,
    Object,
    DebugInfo,
    DeviceCode,
    #[default]
    Other,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::SharedLibrary => "shared-library",
            Self::Executable => "executable",
            Self::StaticExecutable => "static-executable",
            Self::Object => "object",
            Self::DebugInfo => "debug-info",
            Self::DeviceCode => "device-code",
            Self::Other => "other",
        }
    }

    /// Whether the host's kernel or loader would ever map such a file.
    pub fn runs_on_host(self) -> bool {
        matches!(self, Self::SharedLibrary | Self::Executable | Self::StaticExecutable)
    }
}

#[derive(Default)]
pub struct Elf {
    pub kind: Kind,
    pub machine: String,
    pub bits: u8,
    pub little_endian: bool,
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// DT_FILTER entries, which glibc requires as it does DT_NEEDED.
    pub filters: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// `None` without PT_GNU_STACK.
    pub executable_stack: Option<bool>,
    /// The largest page size that every load segment allows.
    pub alignment: Option<u64>,
    pub symbols: SymbolTable,
    pub version_needs: Vec<VersionNeed>,
    pub version_definitions: Vec<String>,
    /// `None` without usable section headers.
    pub sections: Option<Vec<Section>>,
    /// Those of the sought names that the file defines without exporting them.
    pub private_symbols: Vec<String>,
    /// It exports a module's entry point.
    pub is_python_extension: bool,
    pub defects: Vec<Defect>,
}

/// Something for which the loader would refuse the file, or crash.
pub struct Defect {
    pub kind: &'static str,
    pub detail: String,
}

/// Bytes that the loader maps.
pub struct Region {
    pub bytes: Range<u64>,
    /// The machine, where it may hold code.
    pub code_for: Option<String>,
    pub has_data: bool,
}

/// In the order of their offsets. This reads only the start of the file.
pub fn regions(source: &dyn Source, limits: &Limits) -> io::Result<Vec<Region>> {
    Ok(match is_64_bit(source)? {
        true => Image::<FileHeader64<Endianness>>::open(source, limits)?.regions(),
        false => Image::<FileHeader32<Endianness>>::open(source, limits)?.regions(),
    })
}

/// `sought` names are looked up in the full symbol table too, to tell hidden from absent.
pub fn read(source: &dyn Source, limits: &Limits, sought: &[String]) -> io::Result<Elf> {
    match is_64_bit(source)? {
        true => read_class::<FileHeader64<Endianness>>(source, limits, sought),
        false => read_class::<FileHeader32<Endianness>>(source, limits, sought),
    }
}

fn is_64_bit(source: &dyn Source) -> io::Result<bool> {
    match source.read_up_to(0, 5)?.get(4) {
        Some(class @ (1 | 2)) => Ok(*class == 2),
        Some(class) => {
            Err(invalid(format!("the ELF header is damaged: class {class} is neither 32 nor 64 bit")))
        }
        None => Err(invalid("the ELF file is truncated inside its header")),
    }
}

fn read_class<H: FileHeader<Endian = Endianness>>(
    source: &dyn Source,
    limits: &Limits,
    sought: &[String],
) -> io::Result<Elf> {
    let image = Image::<H>::open(source, limits)?;
    let mut elf = Elf {
        machine: image.machine(),
        bits: if image.header.is_type_64() { 64 } else { 32 },
        little_endian: image.header.is_little_endian(),
        sections: sections::read(&image)?,
        ..Elf::default()
    };
    elf.kind = image.kind(elf.sections.as_deref().unwrap_or_default());
    if elf.kind.runs_on_host() {
        image.read_layout(&mut elf)?;
        dynamic::read(&image, &mut elf)?;
        elf.private_symbols = sections::private_symbols(&image, elf.sections.as_deref(), sought)?;
        let is_entry = |name: &[u8]| {
            ["PyInit_", "PyInitU_", "PyModExport_"].iter().any(|entry| name.starts_with(entry.as_bytes()))
        };
        elf.is_python_extension =
            elf.kind == Kind::SharedLibrary && elf.symbols.exports().any(|symbol| is_entry(symbol.name));
    }
    Ok(elf)
}

impl Elf {
    pub fn imports(&self, name: &str) -> bool {
        self.symbols.imports().any(|symbol| symbol.name == name.as_bytes())
    }
}
