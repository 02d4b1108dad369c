//! What the loaders refuse in the file header and the program headers.

use object::read::elf::FileHeader;
use object::{Endianness, elf};

use super::defect::{Defect, DefectKind};
use super::image::{MappedElf, Segment};

/// More than a machine can be counted on to map for one library.
const LARGEST_MAPPING: u64 = 32 << 30;

/// The defect of a file that has a dynamic section and a type that no loader accepts.
pub fn type_defect<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> Option<Defect> {
    let kind = image.header.e_type(image.endian);
    let is_wrong = kind != elf::ET_DYN && kind != elf::ET_EXEC && image.segment(elf::PT_DYNAMIC).is_some();
    is_wrong.then(|| DefectKind::BadType.with(format!("it has a dynamic section, but e_type {}", kind.0)))
}

/// Only for libraries: the kernel starts a program whatever its identification bytes say.
pub fn identification_defect<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> Option<Defect> {
    const GNU_ABI_VERSIONS: u8 = 4;
    let (ident, version) = (image.header.e_ident(), image.header.e_version(image.endian));
    let (system, abi_version) = (ident.os_abi.0, ident.abi_version);
    let is_gnu = system == elf::ELFOSABI_GNU.0;
    let is_arm = system == elf::ELFOSABI_ARM_AEABI.0 && image.header.e_machine(image.endian) == elf::EM_ARM;
    let detail = if system != 0 && !is_gnu && !is_arm {
        format!("its OS ABI is {system}, which is another system's")
    } else if abi_version >= if is_gnu { GNU_ABI_VERSIONS } else { 1 } {
        format!("its ABI version is {abi_version}")
    } else if ident.padding != [0; 7] {
        "the padding of e_ident is not zero".into()
    } else if version != 1 {
        format!("its e_version is {version}")
    } else {
        return None;
    };
    Some(DefectKind::BadIdentification.with(detail))
}

/// Only for libraries: the kernel maps each segment of a program on its own.
pub fn segment_defect<H: FileHeader<Endian = Endianness>>(image: &MappedElf<H>) -> Option<Defect> {
    let loads: Vec<_> = image.loads().collect();
    let end_of = |segment: &Segment| segment.address.saturating_add(segment.memory_size);
    let (start, end) = (loads.first()?.address, end_of(loads.last()?));
    // Linkers round the read-only part up to a page.
    let page_end = end.checked_next_multiple_of(65536).unwrap_or(u64::MAX);
    let is_outside = |segment: &Segment, end| {
        segment.memory_size > 0 && (segment.address < start || end_of(segment) > end)
    };
    let is_huge = |load: &&Segment| load.alignment.is_power_of_two() && load.alignment > LARGEST_MAPPING;
    let detail = if loads.iter().any(|load| is_outside(load, end)) || end < start {
        "its load segments are out of order"
    } else if end - start > LARGEST_MAPPING || loads.iter().any(is_huge) {
        "its load segments ask for more than 32 GiB"
    } else if image
        .segment(elf::PT_TLS)
        .is_some_and(|block| block.memory_size.max(block.alignment) > LARGEST_MAPPING)
    {
        "its thread-local block asks for more than 32 GiB"
    } else if image.segment(elf::PT_GNU_RELRO).is_some_and(|relro| is_outside(relro, page_end)) {
        "PT_GNU_RELRO lies outside the load segments"
    } else {
        return None;
    };
    Some(DefectKind::BadSegment.with(detail))
}
