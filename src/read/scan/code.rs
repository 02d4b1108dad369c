//! Finds instructions that matter beyond the file: setting flush-to-zero, and asking the CPU what it can do.

use memchr::memmem;

use super::pass::{Piece, Scanner};

const MOST_PLACES: usize = 1024;
/// How far into a function the setting may start.
const PROLOGUE: u64 = 24;

#[derive(Default)]
pub struct Code {
    pub asks_cpuid: bool,
    /// The offsets of code that turns flush-to-zero on and then returns.
    flushes: Vec<u64>,
}

impl Scanner for Code {
    fn search(&mut self, Piece { bytes, offset, region }: Piece) -> Option<usize> {
        let places = match region.code_for.as_deref().filter(|_| region.is_executable)? {
            "x86_64" => {
                self.asks_cpuid = self.asks_cpuid || memmem::find(bytes, &[0x0f, 0xa2]).is_some();
                x86_64_flushes(bytes)
            }
            "aarch64" => aarch64_flushes(bytes, offset),
            _ => return None,
        };
        self.flushes.extend(places.into_iter().map(|place| offset + place as u64));
        self.flushes.truncate(MOST_PLACES);
        None
    }
}

impl Code {
    pub fn may_flush_to_zero(&self) -> bool {
        !self.flushes.is_empty()
    }

    /// Whether one of the functions at these offsets turns on flush-to-zero.
    pub fn flushes_in(&self, functions: &[u64], is_one_function: impl Fn(u64, u64) -> bool) -> bool {
        self.flushes.iter().any(|&place| {
            let mut starts = functions.iter().filter(|&&start| start <= place && place - start <= PROLOGUE);
            starts.any(|&start| is_one_function(start, place))
        })
    }
}

/// `stmxcsr` to the stack, an `or` that sets bit 15, one `ldmxcsr`, and `ret`.
fn x86_64_flushes(bytes: &[u8]) -> Vec<usize> {
    const STORE: &[u8] = &[0xae, 0x5c, 0x24];
    const LOAD: &[u8] = &[0xae, 0x54, 0x24];
    let sets_bit = |code: &[u8]| match *code {
        [0x81, 0x4c, 0x24, _, _, high, 0, 0, ..]
        | [0x81, 0xc8..=0xcf, _, high, 0, 0, ..]
        | [0x0d, _, high, 0, 0, ..]
        | [0x80, 0xcc..=0xcf, high, ..] => high & 0x80 != 0,
        _ => false,
    };
    let flushes = |&store: &usize| {
        let code = &bytes[store..bytes.len().min(store + 96)];
        let Some(load) = memmem::find(code, LOAD).filter(|&load| load < 32) else { return false };
        let Some(end) = memchr::memchr(0xc3, &code[load..]) else { return false };
        // A second pair may set denormals-are-zero too. A lone second load puts the old mode back.
        let count = |needle| memmem::find_iter(&code[..load + end], needle).count();
        (0..load).any(|at| sets_bit(&code[at..])) && count(LOAD) == count(STORE)
    };
    memmem::find_iter(bytes, STORE).filter(flushes).collect()
}

/// Bit 24 put in a register, `msr fpcr`, and `ret`.
fn aarch64_flushes(bytes: &[u8], offset: u64) -> Vec<usize> {
    const RETURN: u32 = 0xd65f_03c0;
    let word = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let sets_bit = |word: u32| {
        word & 0x7fff_ffe0 == 0x52a0_2000 || matches!(word >> 10 << 10, 0xb268_0000 | 0x3208_0000)
    };
    let flushes = |&at: &usize| {
        let mut before = [4, 8].into_iter().filter_map(|back| word(at.checked_sub(back)?));
        (offset + at as u64).is_multiple_of(4)
            && before.any(sets_bit)
            && [4, 8, 12].iter().any(|on| word(at + on) == Some(RETURN))
    };
    memmem::find_iter(bytes, &[0x44, 0x1b, 0xd5]).filter_map(|at| at.checked_sub(1)).filter(flushes).collect()
}

/// Whether code has no return or jump, so that what follows it is part of the same function.
pub fn runs_through(code: &[u8], machine: &str) -> bool {
    match machine {
        "aarch64" => !code.as_chunks::<4>().0.iter().any(|word| matches!(word[3], 0xd6 | 0x14..=0x17)),
        _ => !code.iter().any(|byte| matches!(byte, 0xc3 | 0xe9 | 0xeb)),
    }
}
