//! Follows the x86-64 code that always runs on load, and finds instructions that older CPUs lack.
//!
//! A function is followed up to its first conditional jump, so code that asks the CPU first is never reached.

use foldhash::{HashMap, HashSet};
use iced_x86::{CpuidFeature, Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, Mnemonic};

use itertools::Itertools;

use crate::read::elf::{CodeMap, Elf};
use crate::read::input::cost_to_read_again;
use crate::support::{ReadResult, Source};

const BLOCK: u64 = 16 << 10;
const LONGEST_INSTRUCTION: usize = 15;
const DEEPEST_CALL: usize = 16;
/// A compressed file is inflated again for the walk, which may add this share to its time.
const SHARE_TO_READ_AGAIN: u64 = 48;
const LEAST_TO_READ_AGAIN: u64 = 512 << 10;

#[apply(choice)]
pub enum CpuExtension {
    Avx,
    /// With the other extensions of x86-64-v3, which came with the same CPUs.
    Avx2,
    Avx512,
}

#[derive(Clone, Copy)]
pub struct StartupNeed {
    pub extension: CpuExtension,
    pub mnemonic: Mnemonic,
}

struct StartupWalk<'a> {
    source: &'a dyn Source,
    map: &'a CodeMap<'a>,
    blocks: HashMap<u64, Vec<u8>>,
    last_block: u64,
    /// What may still be inflated again. It is counted alike for a file on disk, so that the verdict is the
    /// same.
    bytes_left: u64,
    /// The addresses that some call or jump has led to.
    seen: HashSet<u64>,
    /// The functions that ask the CPU. What follows a call of one may depend on the answer.
    asking: HashSet<u64>,
    highest: Option<StartupNeed>,
}

/// The position of a module's entry point. Of several in one file, Python starts only the one that is
/// imported.
pub fn entry_point(elf: &Elf) -> Option<u32> {
    let entries = elf.symbols.exports().filter(|symbol| symbol.name.starts_with(b"PyInit_"));
    elf.is_python_extension.then(|| entries.exactly_one().ok())?.map(|symbol| symbol.position)
}

pub fn startup_need(
    source: &dyn Source,
    map: &CodeMap,
    entry_point: Option<u32>,
) -> ReadResult<Option<StartupNeed>> {
    let mut starts = map.initialisers.clone();
    starts.extend(entry_point.and_then(|symbol| map.address_of(symbol)));
    let mut walk = StartupWalk {
        source,
        map,
        blocks: HashMap::default(),
        last_block: 0,
        bytes_left: (source.size() / SHARE_TO_READ_AGAIN).max(LEAST_TO_READ_AGAIN),
        seen: HashSet::default(),
        asking: HashSet::default(),
        highest: None,
    };
    // These come before any function that they call.
    for &start in &starts {
        walk.instruction_at(start)?;
    }
    for start in starts {
        walk.follow(start, 0)?;
    }
    Ok(walk.highest)
}

fn extension_of(instruction: &Instruction) -> Option<CpuExtension> {
    use CpuidFeature::{AES, AVX, AVX512BW, AVX512DQ, AVX512F, F16C, MOVBE, PCLMULQDQ};
    let features = instruction.cpuid_features();
    match instruction.encoding() {
        EncodingKind::EVEX => Some(CpuExtension::Avx512),
        EncodingKind::VEX if features.iter().any(|each| [AVX512F, AVX512BW, AVX512DQ].contains(each)) => {
            Some(CpuExtension::Avx512)
        }
        EncodingKind::VEX if features.iter().all(|each| [AVX, F16C, AES, PCLMULQDQ].contains(each)) => {
            Some(CpuExtension::Avx)
        }
        EncodingKind::VEX => Some(CpuExtension::Avx2),
        _ => features.contains(&MOVBE).then_some(CpuExtension::Avx2),
    }
}

impl StartupWalk<'_> {
    fn cost_of(&self, block: u64) -> u64 {
        let position = (self.last_block + 1) * BLOCK;
        cost_to_read_again(self.source.size(), position, block * BLOCK..(block + 1) * BLOCK)
    }

    /// Empty past the limit.
    fn block(&mut self, block: u64) -> ReadResult<&[u8]> {
        if !self.blocks.contains_key(&block)
            && let Some(left) = self.bytes_left.checked_sub(self.cost_of(block))
        {
            (self.bytes_left, self.last_block) = (left, block);
            self.blocks.insert(block, self.source.read_up_to(block * BLOCK, BLOCK)?);
        }
        Ok(self.blocks.get(&block).map_or(&[], Vec::as_slice))
    }

    fn instruction_at(&mut self, address: u64) -> ReadResult<Option<Instruction>> {
        let Some(offset) = self.map.offset_of(address) else { return Ok(None) };
        let (block, start) = (offset / BLOCK, (offset % BLOCK) as usize);
        let mut bytes =
            Vec::from_iter(self.block(block)?.iter().skip(start).take(LONGEST_INSTRUCTION).copied());
        if (1..LONGEST_INSTRUCTION).contains(&bytes.len()) {
            bytes.extend(self.block(block + 1)?.iter().take(LONGEST_INSTRUCTION));
        }
        let instruction = Decoder::with_ip(64, &bytes, address, DecoderOptions::NONE).decode();
        Ok(Some(instruction).filter(|each| !each.is_invalid()))
    }

    /// The file's own function that a call or jump leads to.
    fn target_of(&self, branch: &Instruction) -> Option<u64> {
        if branch.is_ip_rel_memory_operand() {
            self.map.address_of(self.map.symbol_in(branch.ip_rel_memory_address())?)
        } else {
            Some(branch.near_branch_target()).filter(|address| *address != 0)
        }
    }

    /// Says whether the code asks the CPU.
    fn follow(&mut self, start: u64, depth: usize) -> ReadResult<bool> {
        let mut address = start;
        // Each instruction is decoded once, however many ways lead to it.
        while depth <= DEEPEST_CALL
            && self.seen.insert(address)
            && let Some(instruction) = self.instruction_at(address)?
        {
            if let Some(extension) = extension_of(&instruction)
                && self.highest.is_none_or(|known| known.extension < extension)
            {
                self.highest = Some(StartupNeed { extension, mnemonic: instruction.mnemonic() });
            }
            let flow = instruction.flow_control();
            let is_call = matches!(flow, FlowControl::Call | FlowControl::IndirectCall);
            let is_jump = matches!(flow, FlowControl::UnconditionalBranch | FlowControl::IndirectBranch);
            let target = if is_call || is_jump { self.target_of(&instruction) } else { None };
            let asks = match target {
                Some(target) => self.follow(target, depth + 1)?,
                None => instruction.mnemonic() == Mnemonic::Cpuid,
            };
            if asks {
                self.asking.insert(start);
            }
            if asks || !(is_call || flow == FlowControl::Next) {
                break;
            }
            address = instruction.next_ip();
        }
        Ok(self.asking.contains(&start))
    }
}
