//! A member's deflate stream, and the places where it can be cut and joined to another.

use std::ops::Range;
use std::sync::Arc;

use super::inflater::{Inflater, corrupt};
use crate::support::{ReadResult, Source, Window};

pub struct Deflated {
    pub archive: Arc<dyn Source>,
    /// The stream's bytes in the archive.
    pub bytes: Range<u64>,
    pub(super) size: u64,
}

/// The start of a deflate block that lies on a byte boundary, as about one in eight does.
#[derive(Clone, Copy)]
pub struct RestartPoint {
    /// In the archive.
    pub offset: u64,
    /// How many inflated bytes come before this point.
    pub position: u64,
}

impl Deflated {
    /// The first is the stream's start. On the way, `take` is given each piece of the content after its
    /// position.
    pub fn restart_points(
        &self,
        mut take: impl FnMut(u64, &mut [u8]) -> ReadResult<()>,
    ) -> ReadResult<Vec<RestartPoint>> {
        const LEAST_APART: u64 = 4 << 10;
        let (mut inflater, mut window, mut output) =
            (Inflater::new()?, Window::new(&*self.archive), vec![0; 256 << 10]);
        let mut here = RestartPoint { offset: self.bytes.start, position: 0 };
        let (mut restart_points, mut stalls) = (vec![here], 0);
        while here.position < self.size {
            let input = window.at(here.offset, 1)?;
            let input = &input[..(self.bytes.end - here.offset).min(input.len() as u64) as usize];
            let room = (self.size - here.position).min(output.len() as u64) as usize;
            let (consumed, produced) = inflater.inflate_block(input, &mut output[..room])?;
            // An empty block can end within the bits that were already taken.
            stalls = if consumed + produced == 0 { stalls + 1 } else { 0 };
            if stalls > 8 {
                return Err(corrupt());
            }
            take(here.position, &mut output[..produced])?;
            here = RestartPoint {
                offset: here.offset + consumed as u64,
                position: here.position + produced as u64,
            };
            if inflater.is_between_whole_bytes()
                && here.position >= restart_points[restart_points.len() - 1].position + LEAST_APART
            {
                restart_points.push(here);
            }
        }
        Ok(restart_points)
    }
}
