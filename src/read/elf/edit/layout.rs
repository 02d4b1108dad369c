//! Where a rebuilt file's sections go. Those that have no room move behind the last loaded byte.
//!
//! strip and patchelf must cope with the result. Both go by sections, so the section headers stay in the
//! order of the file, and no load segment is left without a section.

use std::collections::BTreeSet;
use std::ops::Range;

use object::elf;
use object::write::elf::ProgramHeader;

use super::headers::{EditedSection, Headers, PAGE, bytes_of};

/// The name of the section that `filler` makes.
pub const FILLER_NAME: &str = "dynstr";
/// No linker aligns a table or a note to more.
const COARSEST_ALIGNMENT: u64 = 64;

pub struct FileLayout {
    /// The new headers, with the sections still at their old indexes.
    pub headers: Headers,
    /// The indexes of the sections that move, in the order of their new places.
    pub moved: Vec<usize>,
    /// The old index of each section, in the new order.
    pub order: Vec<usize>,
    /// The bytes of the new file that are put in for the moved sections. All that followed comes after them.
    pub inserted: Range<u64>,
}

/// A string table that no longer fits where it was.
#[derive(Clone, Copy)]
pub struct GrownSection {
    pub section: usize,
    pub size: u64,
}

impl FileLayout {
    pub fn new(old: &Headers, growth: Option<GrownSection>, clears_stack: bool) -> Result<Self, String> {
        let mut headers = old.clone();
        if clears_stack {
            clear_stack(&mut headers.segments);
        }
        let (cut, last_load) = (old.end_of_loads(), last_load(&old.segments));
        // Where patchelf or an earlier fix gave the strings a last segment, that segment grows.
        let extends_last = growth.is_some_and(|growth| {
            let load = &old.segments[last_load];
            old.sections[growth.section].lies_in(load)
                && load.p_filesz == load.p_memsz
                && bytes_of(load).end == cut
        });
        let table = old.program_header_table(headers.segments.len() + usize::from(!extends_last));
        let moved = without_room(old, &table, growth, extends_last)?;
        map_program_headers(&mut headers.segments, &table, cut)?;

        let alignment = old.loads().map(|load| load.p_align).fold(PAGE, u64::max);
        let bias = match extends_last {
            true => old.segments[last_load].p_vaddr.wrapping_sub(old.segments[last_load].p_offset),
            false => {
                let end = old.loads().map(|load| load.p_vaddr + load.p_memsz).max().unwrap_or(0);
                end.next_multiple_of(alignment).wrapping_sub(cut - cut % alignment)
            }
        };
        let end = place(&mut headers, &moved, growth, cut, bias);
        let unmapped = old.sections.iter().filter(|section| !section.is_mapped());
        let step = unmapped.map(|section| section.header.sh_addralign).fold(8, u64::max);
        let inserted = cut..cut + (end - cut).next_multiple_of(step);
        follow_sections(old, &mut headers, &moved, &inserted);

        if extends_last {
            let load = &mut headers.segments[last_load];
            (load.p_filesz, load.p_memsz) = (end - load.p_offset, end - load.p_offset);
        } else if let Some(first) = moved.first().map(|&index| &headers.sections[index].header) {
            let load = ProgramHeader {
                p_type: elf::PT_LOAD,
                p_flags: elf::PF_R,
                p_offset: first.sh_offset,
                p_vaddr: first.sh_addr,
                p_paddr: first.sh_addr,
                p_filesz: end - first.sh_offset,
                p_memsz: end - first.sh_offset,
                p_align: alignment,
            };
            headers.segments.insert(last_load + 1, load);
        }
        drop_emptied_loads(old, &mut headers);
        let table = headers.program_header_table(headers.segments.len());
        for own in headers.segments.iter_mut().filter(|segment| segment.p_type == elf::PT_PHDR) {
            (own.p_filesz, own.p_memsz) = (table.end - table.start, table.end - table.start);
        }
        let mut order = order(old, &moved, cut);
        if let Some(growth) = growth.filter(|_| old.has_fixed_addresses && !extends_last) {
            let filler = filler(&old.sections[growth.section], table.end);
            let is_later = |&index: &usize| headers.sections[index].bytes().start > filler.bytes().start;
            order.insert(order.iter().position(is_later).unwrap_or(order.len()), headers.sections.len());
            headers.sections.push(filler);
        }
        Ok(Self { headers, order, moved, inserted })
    }
}

fn last_load(segments: &[ProgramHeader]) -> usize {
    segments.iter().rposition(|segment| segment.p_type == elf::PT_LOAD).unwrap_or(0)
}

fn clear_stack(segments: &mut Vec<ProgramHeader>) {
    if segments.iter().all(|segment| segment.p_type != elf::PT_GNU_STACK) {
        segments.push(ProgramHeader {
            p_type: elf::PT_GNU_STACK,
            p_flags: elf::PF_R,
            p_offset: 0,
            p_vaddr: 0,
            p_paddr: 0,
            p_filesz: 0,
            p_memsz: 0,
            p_align: 16,
        });
    }
    for stack in segments.iter_mut().filter(|segment| segment.p_type == elf::PT_GNU_STACK) {
        stack.p_flags = elf::PF_R | elf::PF_W;
    }
}

/// The load segment that holds the program headers must hold all of them. A small one grows to do so.
fn map_program_headers(segments: &mut [ProgramHeader], table: &Range<u64>, cut: u64) -> Result<(), String> {
    let mut loads = segments.iter_mut().filter(|segment| segment.p_type == elf::PT_LOAD);
    let holder = loads.find(|load| bytes_of(load).contains(&table.start));
    let holder = holder.ok_or("its program headers are in no load segment")?;
    let size = table.end - holder.p_offset;
    if size > holder.p_filesz {
        let is_free =
            loads.all(|later| later.p_offset >= table.end && later.p_vaddr >= holder.p_vaddr + size);
        if !is_free || holder.p_filesz != holder.p_memsz || table.end > cut {
            return Err("its first segment has no room for a program header".into());
        }
        (holder.p_filesz, holder.p_memsz) = (size, size);
    }
    Ok(())
}

/// The sections in the way of the program headers, and then the strings that have grown.
fn without_room(
    old: &Headers,
    table: &Range<u64>,
    growth: Option<GrownSection>,
    extends_last: bool,
) -> Result<Vec<usize>, String> {
    let indexes = |is_wanted: &dyn Fn(&EditedSection) -> bool| {
        Vec::from_iter((0..old.sections.len()).filter(|&index| is_wanted(&old.sections[index])))
    };
    let overlaps = |bytes: Range<u64>| bytes.start.max(table.start) < bytes.end.min(table.end);
    let mut moved = BTreeSet::from_iter(indexes(&|section| overlaps(section.bytes())));
    if let Some(pinned) = moved.iter().map(|&index| &old.sections[index]).find(|each| !is_movable(each)) {
        return Err(format!("its section {} leaves no room for a program header", pinned.name));
    }
    // A segment of notes must stay in one piece.
    for notes in old.segments.iter().filter(|each| each.p_type == elf::PT_NOTE && overlaps(bytes_of(each))) {
        moved.extend(indexes(&|section| section.lies_in(notes) && !section.bytes().is_empty()));
    }
    let strings = growth.map(|growth| growth.section);
    moved.retain(|index| Some(*index) != strings);
    if moved.is_empty() && strings.is_some() && !extends_last {
        // patchelf may move the strings on, and the new segment must then keep a section.
        moved.extend(indexes(&|section| is_hash_table(section) && is_movable(section)));
    }
    let mut moved = Vec::from_iter(moved);
    moved.sort_by_key(|&index| old.sections[index].header.sh_offset);
    moved.extend(strings);
    // Sections that overlap could each claim the whole file.
    let size: u64 = moved.iter().map(|&index| old.sections[index].header.sh_size).sum();
    let is_coarse = |&index: &usize| old.sections[index].header.sh_addralign > COARSEST_ALIGNMENT;
    match size > old.end_of_loads() || moved.iter().any(is_coarse) {
        true => Err("its section headers do not fit its segments".into()),
        false => Ok(moved),
    }
}

fn is_hash_table(section: &EditedSection) -> bool {
    [elf::SHT_HASH, elf::SHT_GNU_HASH].contains(&section.header.sh_type)
}

/// Only headers and dynamic entries point at a movable section. Code may hold the address of any other.
fn is_movable(section: &EditedSection) -> bool {
    const TOOLCHAINS_NOTES: [&str; 4] = [".note.gnu.", ".note.ABI-tag", ".note.package", ".note.go."];
    let is_table = match section.header.sh_type {
        elf::SHT_DYNSYM | elf::SHT_STRTAB => true,
        elf::SHT_GNU_VERSYM | elf::SHT_GNU_VERDEF | elf::SHT_GNU_VERNEED => true,
        elf::SHT_NOTE => TOOLCHAINS_NOTES.iter().any(|start| section.name.starts_with(start)),
        _ => is_hash_table(section) || section.name == ".interp",
    };
    is_table && section.is_mapped()
}

/// Puts the moved sections one after another from `start` on, and gives their end. An address is its
/// offset plus `bias`.
fn place(headers: &mut Headers, moved: &[usize], growth: Option<GrownSection>, start: u64, bias: u64) -> u64 {
    if let Some(GrownSection { section, size }) = growth {
        headers.sections[section].header.sh_size = size;
    }
    // All move by multiples of one step, so that notes which were neighbours keep their distance.
    let step = moved.iter().map(|&index| headers.sections[index].header.sh_addralign).fold(8, u64::max);
    moved.iter().fold(start, |end, &index| {
        let header = &mut headers.sections[index].header;
        header.sh_offset = end + header.sh_addr.wrapping_sub(end) % step;
        header.sh_addr = header.sh_offset.wrapping_add(bias);
        header.sh_offset + header.sh_size
    })
}

/// Shifts what lay behind the loaded bytes, and points the segments of moved sections at their new places.
fn follow_sections(old: &Headers, headers: &mut Headers, moved: &[usize], inserted: &Range<u64>) {
    let shift = inserted.end - inserted.start;
    let is_behind =
        |section: &&mut EditedSection| !section.is_mapped() && section.bytes().start >= inserted.start;
    for section in headers.sections.iter_mut().filter(is_behind) {
        section.header.sh_offset += shift;
    }
    let is_part = |segment: &&mut ProgramHeader| segment.p_type != elf::PT_LOAD && segment.p_filesz > 0;
    for segment in headers.segments.iter_mut().filter(is_part) {
        let holder = moved.iter().find(|&&index| old.sections[index].bytes().contains(&segment.p_offset));
        match holder {
            // This segment only marks an address range, which does not move.
            _ if segment.p_type == elf::PT_GNU_RELRO => {}
            Some(&index) => {
                let into = segment.p_offset - old.sections[index].header.sh_offset;
                let new = &headers.sections[index].header;
                let address = new.sh_addr + into;
                (segment.p_offset, segment.p_vaddr, segment.p_paddr) =
                    (new.sh_offset + into, address, address);
            }
            None if segment.p_offset >= inserted.start => segment.p_offset += shift,
            None => {}
        }
    }
}

/// In a program that is not position-independent, an old patchelf takes all up to the first section of code
/// or data for its own tables, and spoils the file if that reaches the end of the read-only segment. So such
/// a section fills the place of the old strings. Its name is theirs less the dot, which needs no new string.
fn filler(strings: &EditedSection, end_of_headers: u64) -> EditedSection {
    let mut filler = strings.clone();
    let (header, covered) = (&mut filler.header, end_of_headers.saturating_sub(strings.header.sh_offset));
    (header.sh_type, header.sh_name) = (elf::SHT_PROGBITS, header.sh_name.saturating_add(1));
    (header.sh_offset, header.sh_addr) = (header.sh_offset + covered, header.sh_addr + covered);
    (header.sh_size, header.sh_addralign) = (header.sh_size.saturating_sub(covered), 1);
    filler
}

/// strip gives a load segment without sections an offset that the loader refuses.
fn drop_emptied_loads(old: &Headers, headers: &mut Headers) {
    let has_section =
        |sections: &[EditedSection], load: &ProgramHeader| sections.iter().any(|each| each.lies_in(load));
    headers.segments.retain(|segment| {
        let holds_headers = [0, old.file.e_phoff].iter().any(|offset| bytes_of(segment).contains(offset));
        segment.p_type != elf::PT_LOAD
            || holds_headers
            || has_section(&headers.sections, segment)
            || !has_section(&old.sections, segment)
    });
}

/// An old patchelf looks for what is in the way of its own program header only among the first sections.
fn order(old: &Headers, moved: &[usize], cut: u64) -> Vec<usize> {
    let leaving = BTreeSet::from_iter(moved);
    let mut order = Vec::from_iter((0..old.sections.len()).filter(|index| !leaving.contains(index)));
    let is_before =
        |&index: &usize| old.sections[index].is_mapped() || old.sections[index].bytes().start < cut;
    let place = order.iter().rposition(is_before).map_or(order.len(), |last| last + 1);
    order.splice(place..place, moved.iter().copied());
    order
}
