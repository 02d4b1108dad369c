//! Keeps recent blocks of a wheel that is itself compressed, since its reads step back often.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, PoisonError};

use crate::support::{ReadResult, Source};

const BLOCK_SIZE: u64 = 256 << 10;
const BLOCKS: usize = 32;

pub struct BlockCache {
    source: Box<dyn Source>,
    recent: Mutex<VecDeque<(u64, Vec<u8>)>>,
}

impl BlockCache {
    pub fn new(source: Box<dyn Source>) -> Self {
        Self { source, recent: Mutex::default() }
    }
}

impl Source for BlockCache {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> ReadResult<()> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        while !buffer.is_empty() {
            let start = offset - offset % BLOCK_SIZE;
            let cached =
                recent.iter().position(|(at, _)| *at == start).and_then(|index| recent.remove(index));
            let block =
                cached.map_or_else(|| self.source.read_up_to(start, BLOCK_SIZE), |(_, block)| Ok(block))?;
            let available = block.get((offset - start) as usize..).unwrap_or_default();
            let length = available.len().min(buffer.len());
            if length == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            buffer[..length].copy_from_slice(&available[..length]);
            (offset, buffer) = (offset + length as u64, &mut buffer[length..]);
            recent.push_front((start, block));
            recent.truncate(BLOCKS);
        }
        Ok(())
    }
}
