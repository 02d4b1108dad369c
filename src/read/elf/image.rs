//! The file header and the segments: what the file is, and where an address lies in it.

use std::ops::Range;

use object::Endianness;
use object::elf;
use object::pod::{self, Pod};
use object::read::elf::{FileHeader, ProgramHeader};

use super::defect::{Defect, DefectKind};
use super::kind::Kind;
use crate::support::{ErrorKind, Limits, ReadError, ReadResult, Source, enforce};

const SMALLEST_PAGE: u64 = 4096;

pub struct MappedElf<'a, H: FileHeader> {
    pub source: &'a dyn Source,
    pub limits: &'a Limits,
    pub header: H,
    pub endian: Endianness,
    pub segments: Vec<Segment>,
}

pub struct Segment {
    pub kind: elf::ProgramType,
    pub executable: bool,
    pub writable: bool,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

/// Bytes that the loader maps.
pub struct Region {
    pub bytes: Range<u64>,
    /// The file's machine, if the region may hold code.
    pub code_for: Option<String>,
    pub has_data: bool,
    pub is_executable: bool,
}

impl Region {
    pub fn of_data(bytes: Range<u64>) -> Self {
        Self { bytes, code_for: None, has_data: true, is_executable: false }
    }
}

impl<'a, H: FileHeader<Endian = Endianness>> MappedElf<'a, H> {
    pub fn open(source: &'a dyn Source, limits: &'a Limits) -> ReadResult<Self> {
        let bytes = source.read_up_to(0, size_of::<H>() as u64)?;
        let header = *records::<H>(&bytes).first().ok_or_else(|| truncated("its header"))?;
        let endian = (header.endian().ok().filter(|_| header.is_supported())).ok_or_else(|| {
            ErrorKind::Corrupt.because("the ELF header is damaged: unknown byte order or version")
        })?;
        let mut image = Self { source, limits, header, endian, segments: Vec::new() };
        let count = u64::from(header.e_phnum(endian));
        let entry_size = size_of::<H::ProgramHeader>();
        if count > 0 && usize::from(header.e_phentsize(endian)) != entry_size {
            bail!(Corrupt, "the ELF header is damaged: wrong program header size");
        }
        let table = source.read_up_to(header.e_phoff(endian).into(), count * entry_size as u64)?;
        if table.len() as u64 != count * entry_size as u64 {
            return Err(truncated("its program headers"));
        }
        image.segments = (records::<H::ProgramHeader>(&table).iter())
            .map(|segment| Segment {
                kind: segment.p_type(endian),
                executable: segment.p_flags(endian).0 & elf::PF_X.0 != 0,
                writable: segment.p_flags(endian).0 & elf::PF_W.0 != 0,
                offset: segment.p_offset(endian).into(),
                address: segment.p_vaddr(endian).into(),
                file_size: segment.p_filesz(endian).into(),
                memory_size: segment.p_memsz(endian).into(),
                alignment: segment.p_align(endian).into(),
            })
            .collect();
        Ok(image)
    }

    /// Named as wheel tags name machines, where they do.
    pub fn machine(&self) -> String {
        let name = match (
            self.header.e_machine(self.endian),
            self.header.is_type_64(),
            self.header.is_little_endian(),
        ) {
            (elf::EM_X86_64, true, _) => "x86_64",
            (elf::EM_X86_64, false, _) => "x32",
            (elf::EM_386, ..) => "i686",
            (elf::EM_AARCH64, _, true) => "aarch64",
            (elf::EM_ARM, _, true) => "arm",
            (elf::EM_PPC64, _, true) => "ppc64le",
            (elf::EM_PPC64, _, false) => "ppc64",
            (elf::EM_PPC, ..) => "ppc",
            (elf::EM_S390, true, _) => "s390x",
            (elf::EM_RISCV, true, _) => "riscv64",
            (elf::EM_LOONGARCH, true, _) => "loongarch64",
            (elf::EM_CUDA, ..) => "cuda",
            (elf::EM_AMDGPU, ..) => "amdgpu",
            (other, ..) => return format!("machine-{}", other.0),
        };
        name.into()
    }

    /// A first guess: the dynamic section tells position-independent executables from libraries.
    pub fn kind(&self, has_placeholder_code: bool) -> Kind {
        const INTEL_GRAPHICS: elf::Machine = elf::Machine(205);
        let devices = [elf::EM_CUDA, elf::EM_AMDGPU, elf::EM_BPF, elf::EM_HEXAGON, INTEL_GRAPHICS];
        let dynamic = self.segment(elf::PT_DYNAMIC);
        let code_removed = has_placeholder_code || dynamic.is_some_and(|segment| segment.file_size == 0);
        match self.header.e_type(self.endian) {
            _ if devices.contains(&self.header.e_machine(self.endian)) => Kind::DeviceCode,
            elf::ET_REL => Kind::Object,
            elf::ET_EXEC | elf::ET_DYN if code_removed => Kind::DebugInfo,
            elf::ET_EXEC if dynamic.is_none() => Kind::StaticExecutable,
            elf::ET_EXEC => Kind::Executable,
            elf::ET_DYN => Kind::SharedLibrary,
            _ => Kind::Other,
        }
    }

    /// The largest page size that every load segment allows.
    pub fn alignment(&self, defects: &mut Vec<Defect>) -> ReadResult<Option<u64>> {
        let mut alignment: Option<u64> = None;
        for load in self.loads() {
            if load.file_size > 0 && load.offset.saturating_add(load.file_size) > self.source.size() {
                return Err(truncated("a load segment"));
            }
            let congruence = 1u64 << load.address.wrapping_sub(load.offset).trailing_zeros().min(62);
            if congruence < SMALLEST_PAGE {
                let (offset, address) = (load.offset, load.address);
                let detail = format!(
                    "a load segment's offset {offset:#x} and address {address:#x} differ modulo 4096"
                );
                defects.push(DefectKind::MisalignedSegment.with(detail));
            }
            let allowed = congruence.min(load.alignment);
            alignment = Some(alignment.map_or(allowed, |least| least.min(allowed)));
        }
        if alignment.is_none() {
            defects.push(DefectKind::MissingTable.with("the file has no load segment"));
        }
        Ok(alignment)
    }

    /// The largest page size that the load segments' offsets and addresses allow, whatever alignment they
    /// declare.
    pub fn layout_alignment(&self) -> Option<u64> {
        let loads: Vec<_> = self.loads().collect();
        let congruences = loads.iter().map(|load| load.address.wrapping_sub(load.offset).trailing_zeros());
        // A page that two segments share gets the later one's permissions.
        let apart = loads.windows(2).map(|pair| {
            let last_byte = pair[0].address.saturating_add(pair[0].memory_size).saturating_sub(1);
            (last_byte ^ pair[1].address).checked_ilog2().unwrap_or(0)
        });
        congruences.chain(apart).min().map(|bits| 1 << bits.min(62))
    }

    /// `None` without PT_GNU_STACK.
    pub fn has_executable_stack(&self) -> Option<bool> {
        self.segment(elf::PT_GNU_STACK).map(|stack| stack.executable)
    }

    pub fn interpreter(&self) -> ReadResult<Option<String>> {
        let Some(segment) = self.segment(elf::PT_INTERP) else { return Ok(None) };
        let path = self.source.read_up_to(segment.offset, segment.file_size.min(4096))?;
        Ok(string_at(&path, 0).map(text))
    }

    pub fn regions(&self) -> Vec<Region> {
        const SMALL: u64 = 1 << 20;
        // A linker that keeps constants out of the code also keeps the headers out, in a read-only segment.
        let has_pure_code = self.loads().any(|load| load.offset == 0 && !load.executable && !load.writable);
        let region = |load: &Segment| {
            // Telling code from data saves time only in a large segment.
            let is_small = load.file_size < SMALL;
            let end = load.offset.saturating_add(load.file_size).min(self.source.size());
            let code_for = (is_small || load.executable).then(|| self.machine());
            Region {
                bytes: load.offset..end,
                code_for,
                has_data: is_small || !load.executable || !has_pure_code,
                is_executable: load.executable,
            }
        };
        let mut regions: Vec<_> = self.loads().map(region).collect();
        regions.sort_by_key(|region| region.bytes.start);
        regions
    }

    /// The last segment of a kind, which is the one that the loader keeps.
    pub fn segment(&self, kind: elf::ProgramType) -> Option<&Segment> {
        self.segments.iter().rfind(|segment| segment.kind == kind)
    }

    pub fn loads(&self) -> impl DoubleEndedIterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD)
    }

    /// The file offset of an address, and how many bytes of its segment follow.
    pub fn locate(&self, address: u64) -> Option<(u64, u64)> {
        self.loads().rev().find_map(|load| {
            let into = address.checked_sub(load.address).filter(|&into| into < load.file_size)?;
            Some((load.offset.checked_add(into)?, load.file_size - into))
        })
    }

    /// The address that the start of the file has in its first segment.
    pub fn base_address(&self) -> u64 {
        self.loads().next().map_or(0, |load| load.address.wrapping_sub(load.offset))
    }

    pub fn holds(&self, address: u64, size: u64) -> bool {
        self.locate(address).is_some_and(|(_, available)| size <= available)
    }

    /// Up to `length` bytes at an address. Empty when no segment holds the address.
    pub fn read_some(&self, address: u64, length: u64) -> ReadResult<Vec<u8>> {
        let (offset, available) = self.locate(address).unwrap_or_default();
        self.source.read_up_to(offset, length.min(available))
    }

    /// A whole table, or `None` when no one segment holds it.
    pub fn read_table(&self, name: &str, address: u64, size: u64) -> ReadResult<Option<Vec<u8>>> {
        match self.locate(address) {
            _ if size == 0 => Ok(Some(Vec::new())),
            Some((offset, available)) if size <= available => {
                self.enforce_table_size(name, size)?;
                self.source.read_up_to(offset, size).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub fn enforce_table_size(&self, name: &str, size: u64) -> ReadResult<()> {
        enforce(&format!("the size of {name} in bytes"), size, self.limits.table_size, "--max-table-size")
    }
}

pub fn truncated(part: &str) -> ReadError {
    ErrorKind::Truncated.because(format!("the ELF file is truncated inside {part}"))
}

/// The whole records in `bytes`.
pub fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

pub fn string_at(table: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = table.get(usize::try_from(offset).ok()?..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

/// The loader takes any bytes as a path. Those that are not UTF-8 are shown as Latin-1.
pub fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Into::into)
}
