//! Raw deflate, through the C interface of zlib-rs, which alone can copy a stream and stop between blocks.

use std::ffi::{c_uint, c_void};
use std::io;

use libz_rs_sys as zlib;

use crate::support::{ErrorKind, ReadError, ReadResult};

pub struct Inflater(Box<zlib::z_stream>);

// SAFETY: the stream owns its state, and its buffer pointers are used only inside `inflate`.
unsafe impl Send for Inflater {}

/// The default asks for aligned blocks, which glibc does not reuse: each member would leave one behind.
unsafe extern "C" fn allocate(_: *mut c_void, items: c_uint, size: c_uint) -> *mut c_void {
    // SAFETY: any size may be asked for, and zlib-rs checks for null.
    unsafe { libc::malloc(items as usize * size as usize) }
}

unsafe extern "C" fn release(_: *mut c_void, block: *mut c_void) {
    // SAFETY: zlib-rs hands back only what `allocate` gave it.
    unsafe { libc::free(block) }
}

impl Inflater {
    pub fn new() -> ReadResult<Self> {
        const RAW_DEFLATE: i32 = -15;
        let mut stream =
            Box::new(zlib::z_stream { zalloc: Some(allocate), zfree: Some(release), ..Default::default() });
        let size = size_of::<zlib::z_stream>() as i32;
        // SAFETY: the stream carries a valid allocator.
        match unsafe { zlib::inflateInit2_(&mut *stream, RAW_DEFLATE, zlib::zlibVersion(), size) } {
            zlib::Z_OK => Ok(Self(stream)),
            _ => Err(io::ErrorKind::OutOfMemory.into()),
        }
    }

    pub fn reset(mut self) -> Option<Self> {
        // SAFETY: the stream is initialised.
        (unsafe { zlib::inflateReset(&mut *self.0) } == zlib::Z_OK).then_some(self)
    }

    pub fn fork(&self) -> Option<Self> {
        let mut copy = Box::<zlib::z_stream>::default();
        // SAFETY: the source is initialised, and the destination holds no state yet.
        (unsafe { zlib::inflateCopy(&mut *copy, &*self.0) } == zlib::Z_OK).then(|| Self(copy))
    }

    /// Gives how many bytes it consumed and produced.
    pub fn inflate(&mut self, input: &[u8], output: &mut [u8]) -> ReadResult<(usize, usize)> {
        self.run(input, output, zlib::Z_NO_FLUSH)
    }

    /// Like `inflate`, but stops at the end of a block.
    pub fn inflate_block(&mut self, input: &[u8], output: &mut [u8]) -> ReadResult<(usize, usize)> {
        self.run(input, output, zlib::Z_BLOCK)
    }

    /// Whether a block that is not the last has just ended on a byte boundary.
    pub fn is_between_whole_bytes(&self) -> bool {
        const BLOCK_ENDED: i32 = 128;
        self.0.data_type == BLOCK_ENDED
    }

    fn run(&mut self, input: &[u8], output: &mut [u8], flush: i32) -> ReadResult<(usize, usize)> {
        let room = output.len().min(1 << 30);
        let stream = &mut *self.0;
        (stream.next_in, stream.avail_in) = (input.as_ptr(), input.len() as u32);
        (stream.next_out, stream.avail_out) = (output.as_mut_ptr(), room as u32);
        // SAFETY: both buffers outlive the call, and the lengths above are within them.
        match unsafe { zlib::inflate(stream, flush) } {
            zlib::Z_OK | zlib::Z_STREAM_END | zlib::Z_BUF_ERROR => {
                Ok((input.len() - stream.avail_in as usize, room - stream.avail_out as usize))
            }
            _ => Err(corrupt()),
        }
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream was initialised, and is not used again.
        unsafe { zlib::inflateEnd(&mut *self.0) };
    }
}

pub fn corrupt() -> ReadError {
    ErrorKind::Corrupt.because("the compressed data is corrupt, so the member cannot match its CRC checksum")
}
