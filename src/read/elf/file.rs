//! The facts of one ELF file, gathered from its tables.

use std::ops::Range;
use std::sync::Arc;

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::FileHeader;

use super::defect::{Defect, DefectKind};
use super::dynamic::Dynamic;
use super::image::{MappedElf, Region};
use super::kind::Kind;
use super::notes::{self, CpuLevels, DlopenNote};
use super::sections::{self, Section};
use super::symbols::{self, SymbolTable};
use super::versions::{self, VersionNeed};
use super::{headers, packing, relocations};
use crate::support::{ErrorKind, Limits, ReadResult, SEARCH_PATH_ENTRIES, Source, file_name};

#[derive(Clone, Default)]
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
    /// The largest page size that the segments' offsets and addresses allow, whatever alignment they declare.
    pub layout_alignment: Option<u64>,
    /// Where the dynamic strings lie in the file.
    pub string_table: Range<u64>,
    pub symbols: Arc<SymbolTable>,
    pub version_needs: Vec<VersionNeed>,
    pub version_definitions: Vec<String>,
    /// The definition that names the file itself. gold writes one even where there is no other.
    pub base_version: Option<String>,
    /// The file has DT_RELR without the version need that announces it.
    pub has_unmarked_relr: bool,
    /// `None` without usable section headers.
    pub sections: Option<Arc<[Section]>>,
    /// The sought names that the file defines without exporting them.
    pub private_symbols: Vec<String>,
    /// The file exports a module's entry point.
    pub is_python_extension: bool,
    pub cpu_levels: CpuLevels,
    pub dlopen_notes: Vec<DlopenNote>,
    /// The size of the thread-local block.
    pub tls_size: u64,
    /// The `Symbol::position` of each variable that must be in static TLS. 0 is a variable of the file
    /// itself.
    pub initial_exec: Vec<u32>,
    pub defects: Vec<Defect>,
}

/// The regions in the order of their offsets. This reads only the start of the file, and has the source
/// keep what `read` will come back for.
pub fn prepare(source: &dyn Source, limits: &Limits) -> ReadResult<Vec<Region>> {
    Ok(match is_64_bit(source)? {
        true => prepare_class(&MappedElf::<FileHeader64<Endianness>>::open(source, limits)?),
        false => prepare_class(&MappedElf::<FileHeader32<Endianness>>::open(source, limits)?),
    })
}

fn prepare_class<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> Vec<Region> {
    const NEAR: u64 = 64 << 10;
    let ((headers, size), regions) = (sections::header_table(image), image.regions());
    // GNU ld puts the section names before the headers, and the initialisers first among what is writable.
    image.source.keep(headers.saturating_sub(NEAR)..headers.saturating_add(size));
    for segment in image.loads().find(|load| load.writable).into_iter().chain(image.segment(elf::PT_DYNAMIC))
    {
        image.source.keep(segment.offset..segment.offset.saturating_add(NEAR));
    }
    // A linker puts the tables in the first segment, and patchelf moves them to a last one.
    for region in regions.first().into_iter().chain(regions.last()).filter(|each| !each.is_executable) {
        image.source.keep(region.bytes.clone());
    }
    regions
}

/// `sought` names are looked up in the full symbol table too, to tell hidden from absent.
pub fn read(source: &dyn Source, limits: &Limits, sought: &[String]) -> ReadResult<Elf> {
    match is_64_bit(source)? {
        true => read_class::<FileHeader64<Endianness>>(source, limits, sought),
        false => read_class::<FileHeader32<Endianness>>(source, limits, sought),
    }
}

pub(super) fn is_64_bit(source: &dyn Source) -> ReadResult<bool> {
    match source.read_up_to(0, 5)?.get(4) {
        Some(class @ (1 | 2)) => Ok(*class == 2),
        Some(class) => Err(ErrorKind::Corrupt
            .because(format!("the ELF header is damaged: class {class} is neither 32 nor 64 bit"))),
        None => Err(ErrorKind::Truncated.because("the ELF file is truncated inside its header")),
    }
}

fn read_class<H: FileHeader<Endian = Endianness>>(
    source: &dyn Source,
    limits: &Limits,
    sought: &[String],
) -> ReadResult<Elf> {
    let image = MappedElf::<H>::open(source, limits)?;
    let mut elf = Elf {
        machine: image.machine(),
        bits: if image.header.is_type_64() { 64 } else { 32 },
        little_endian: image.header.is_little_endian(),
        sections: sections::read(&image)?.map(Into::into),
        ..Elf::default()
    };
    let is_placeholder_code =
        |section: &Section| section.is_placeholder && matches!(&*section.name, ".text" | ".dynamic");
    elf.kind = image.kind(elf.sections.as_deref().into_iter().flatten().any(is_placeholder_code));
    if elf.kind != Kind::DeviceCode {
        elf.defects.extend(headers::type_defect(&image));
    }
    if elf.kind.runs_on_host() {
        elf.alignment = image.alignment(&mut elf.defects)?;
        elf.layout_alignment = image.layout_alignment();
        elf.executable_stack = image.has_executable_stack();
        elf.interpreter = image.interpreter()?;
        elf.cpu_levels = notes::cpu_levels(&image)?;
        elf.tls_size = image.segment(elf::PT_TLS).map_or(0, |block| block.memory_size);
        read_dynamic(&image, &mut elf)?;
        if elf.can_open_libraries() {
            elf.dlopen_notes = notes::dlopen_notes(&image)?;
        }
        if elf.kind == Kind::SharedLibrary {
            elf.defects.extend(headers::identification_defect(&image));
            elf.defects.extend(headers::segment_defect(&image));
        }
        elf.private_symbols = sections::private_symbols(&image, elf.sections.as_deref(), sought)?;
        let is_entry = |name: &[u8]| {
            ["PyInit_", "PyInitU_", "PyModExport_"].iter().any(|entry| name.starts_with(entry.as_bytes()))
        };
        elf.is_python_extension =
            elf.kind == Kind::SharedLibrary && elf.symbols.exports().any(|symbol| is_entry(symbol.name));
    }
    Ok(elf)
}

fn read_dynamic<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>, elf: &mut Elf) -> ReadResult<()> {
    if elf.kind == Kind::SharedLibrary && image.segment(elf::PT_DYNAMIC).is_none() {
        elf.defects.push(DefectKind::MissingTable.with("the shared object has no dynamic section"));
    }
    let Some(dynamic) = Dynamic::open(image, &mut elf.defects)? else { return Ok(()) };
    let table =
        dynamic.get(elf::DT_STRSZ).and(dynamic.get(elf::DT_STRTAB)).and_then(|address| image.locate(address));
    elf.string_table =
        table.map(|(offset, _)| offset..offset + dynamic.strings.len() as u64).unwrap_or_default();
    elf.needed = dynamic.names("DT_NEEDED", elf::DT_NEEDED, &mut elf.defects)?;
    elf.filters = dynamic.names("DT_FILTER", elf::DT_FILTER, &mut elf.defects)?;
    elf.soname = dynamic.names("DT_SONAME", elf::DT_SONAME, &mut elf.defects)?.pop();
    elf.rpath = dynamic.names("DT_RPATH", elf::DT_RPATH, &mut elf.defects)?.pop();
    elf.runpath = dynamic.names("DT_RUNPATH", elf::DT_RUNPATH, &mut elf.defects)?.pop();
    if elf.rpath.iter().chain(&elf.runpath).any(|list| list.split(':').count() > SEARCH_PATH_ENTRIES) {
        bail!(PastLimit, "a search path is past the limit of {SEARCH_PATH_ENTRIES} entries");
    }

    // Linkers older than the PIE flag still give only executables a DT_DEBUG.
    let is_pie = dynamic.get(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_PIE.0 != 0)
        || (elf.interpreter.is_some() && dynamic.get(elf::DT_DEBUG).is_some());
    if is_pie {
        elf.kind = if elf.interpreter.is_some() { Kind::Executable } else { Kind::StaticExecutable };
    }
    if dynamic.get(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_NOOPEN.0 != 0) {
        elf.defects
            .push(DefectKind::NoDlopen.with("it was linked with -z nodlopen, so it cannot be imported"));
    }
    let survey = relocations::survey(image, &dynamic, &mut elf.defects)?;
    let needed = elf.needed.iter().chain(&elf.filters).collect();
    let versions = versions::read(image, &dynamic, &needed, &mut elf.defects)?;
    elf.defects.extend(packing::defect(&dynamic, &elf.needed, &versions.needs));
    elf.has_unmarked_relr = packing::has_unmarked_relr(&dynamic, &versions.needs);
    elf.symbols = symbols::read(image, dynamic, versions.names_by_index(), &survey, &mut elf.defects)?.into();
    elf.initial_exec = survey.initial_exec;
    elf.version_definitions = versions.definitions.into_iter().map(|(_, name)| name).collect();
    elf.base_version = versions.base;

    elf.version_needs = versions.needs;
    Ok(())
}

impl Elf {
    pub fn can_open_libraries(&self) -> bool {
        self.imports("dlopen") || self.imports("dlmopen")
    }

    /// Whether glibc refuses a need for this version. For a library that defines none, it only warns.
    pub fn lacks_version(&self, version: &str) -> bool {
        let mut defined = self.base_version.iter().chain(&self.version_definitions).peekable();
        defined.peek().is_some() && defined.all(|own| own != version)
    }

    /// Whether a DT_NEEDED or the SONAME has this file name.
    pub fn has_entry_for(&self, name: &str) -> bool {
        self.needed.iter().chain(&self.soname).any(|entry| file_name(entry) == name)
    }

    /// Without PT_GNU_STACK, glibc goes by the machine's default.
    pub fn needs_executable_stack(&self) -> bool {
        self.executable_stack.unwrap_or_else(|| ["x86_64", "i686", "arm", "s390x"].contains(&&*self.machine))
    }

    pub fn exports(&self, name: &str) -> bool {
        let digest = symbols::digest(name.as_bytes());
        self.symbols.exports().any(|symbol| symbol.digest == digest && symbol.name == name.as_bytes())
    }

    pub fn imports(&self, name: &str) -> bool {
        self.symbols.imports().any(|symbol| symbol.name == name.as_bytes())
    }
}
