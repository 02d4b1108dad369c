//! Follows the x86-64 code that always runs on load, and finds instructions that older CPUs lack.
//!
//! A function is followed up to its first conditional jump, so code that asks the CPU first is never reached.

use foldhash::{HashMap, HashSet};
use iced_x86::{CpuidFeature, Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, Mnemonic};

use crate::read::elf::{CodeMap, Elf};
use crate::support::{ReadResult, Source};

const BLOCK: u64 = 32 << 10;
const LONGEST_INSTRUCTION: u64 = 15;
const DEEPEST_CALL: usize = 16;
/// A compressed file is inflated again for each block, from a saved state. The larger the file, the further
/// back that lies. So the blocks that are read, times the file's size, have a limit.
const BLOCKS_TIMES_SIZE: u64 = 1 << 30;
const FEWEST_BLOCKS: u64 = 4;
const MOST_BLOCKS: u64 = 128;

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
    most_blocks: usize,
    /// The addresses that some call or jump has led to.
    seen: HashSet<u64>,
    /// The functions that ask the CPU. What follows a call of one may depend on the answer.
    asking: HashSet<u64>,
    highest: Option<StartupNeed>,
}

pub fn startup_need(source: &dyn Source, map: &CodeMap, elf: &Elf) -> ReadResult<Option<StartupNeed>> {
    let mut starts = map.initialisers.clone();
    let entries =
        elf.symbols.exports().filter(|symbol| elf.is_python_extension && symbol.name.starts_with(b"PyInit_"));
    // Of several modules in one file, Python starts only the one that is imported.
    if let [only] = Vec::from_iter(entries)[..] {
        starts.extend(map.address_of(only.position)?);
    }
    let most_blocks = (BLOCKS_TIMES_SIZE / source.size().max(1)).clamp(FEWEST_BLOCKS, MOST_BLOCKS) as usize;
    let mut walk = StartupWalk {
        source,
        map,
        blocks: HashMap::default(),
        most_blocks: MOST_BLOCKS as usize,
        seen: HashSet::default(),
        asking: HashSet::default(),
        highest: None,
    };
    // Linkers put the initialisers side by side, so these cost little.
    for &start in &starts {
        walk.instruction_at(start)?;
    }
    walk.most_blocks = walk.blocks.len() + most_blocks;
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
    fn instruction_at(&mut self, address: u64) -> ReadResult<Option<Instruction>> {
        let Some(offset) = self.map.offset_of(address) else { return Ok(None) };
        let block = offset / BLOCK;
        if !self.blocks.contains_key(&block) && self.blocks.len() < self.most_blocks {
            self.blocks.insert(block, self.source.read_up_to(block * BLOCK, BLOCK + LONGEST_INSTRUCTION)?);
        }
        let bytes = self.blocks.get(&block).and_then(|bytes| bytes.get((offset % BLOCK) as usize..));
        let instruction =
            bytes.map(|bytes| Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode());
        Ok(instruction.filter(|each| !each.is_invalid()))
    }

    /// The file's own function that a call or jump leads to.
    fn target_of(&self, branch: &Instruction) -> ReadResult<Option<u64>> {
        if !branch.is_ip_rel_memory_operand() {
            return Ok(Some(branch.near_branch_target()).filter(|address| *address != 0));
        }
        self.map
            .symbol_in(branch.ip_rel_memory_address())
            .map_or(Ok(None), |symbol| self.map.address_of(symbol))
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
            let target = if is_call || is_jump { self.target_of(&instruction)? } else { None };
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
