//! The bytes of a layer on their way to the tar reader: hashed and decompressed, each on a thread of its own.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::Scope;

use sha2::{Digest, Sha256};

use crate::support::{ErrorKind, ReadResult, Reader, Source};

const PIECE: usize = 256 << 10;
/// `zstd --long=30`. The window takes memory only as far as the layer fills it.
const ZSTD_WINDOW_LOG: u32 = 30;

#[derive(Clone, Copy)]
pub enum LayerCompression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl LayerCompression {
    pub fn of(source: &dyn Source) -> ReadResult<Option<Self>> {
        Ok(match source.read_up_to(0, 6)?[..] {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => Some(Self::Xz),
            [b'B', b'Z', b'h', _, 0x31, 0x41] => Some(Self::Bzip2),
            _ => None,
        })
    }

    pub fn decoder<'a>(self, compressed: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        let compressed = BufReader::with_capacity(PIECE, compressed);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(compressed)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(compressed)),
        })
    }
}

/// Fails at the end of the stream if its digest is not the expected one.
pub struct Verified<'a, R> {
    reader: R,
    hasher: Sha256,
    /// Such as `sha256:1f…`.
    expected: Option<&'a str>,
}

impl<'a, R: Read> Verified<'a, R> {
    pub fn new(reader: R, expected: Option<&'a str>) -> Self {
        Self { reader, hasher: Sha256::new(), expected }
    }
}

impl<R: Read> Read for Verified<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let Some(expected) = self.expected else { return Ok(length) };
        self.hasher.update(&buffer[..length]);
        if length == 0 && !buffer.is_empty() {
            let digest =
                String::from_iter(self.hasher.clone().finalize().iter().map(|byte| format!("{byte:02x}")));
            return match expected.strip_prefix("sha256:") {
                Some(hex) if hex == digest => Ok(0),
                Some(_) => Err(ErrorKind::Corrupt
                    .because(format!("its digest is sha256:{digest}, and not {expected}"))
                    .into()),
                None => Err(ErrorKind::Unsupported
                    .because(format!("its digest {expected} is not a SHA-256"))
                    .into()),
            };
        }
        Ok(length)
    }
}

pub fn verify(source: &dyn Source, digest: Option<&str>) -> ReadResult<()> {
    if digest.is_some() {
        let mut bytes = BufReader::with_capacity(PIECE, Verified::new(Reader::new(source), digest));
        io::copy(&mut bytes, &mut io::sink())?;
    }
    Ok(())
}

/// What another thread reads, a few pieces ahead.
pub struct Ahead {
    pieces: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Ahead {
    pub fn start<'scope>(scope: &'scope Scope<'scope, '_>, mut reader: impl Read + Send + 'scope) -> Self {
        const DEPTH: usize = 16;
        let (sender, pieces) = sync_channel(DEPTH);
        scope.spawn(move || {
            loop {
                let mut piece = Vec::with_capacity(PIECE);
                let outcome = reader.by_ref().take(PIECE as u64).read_to_end(&mut piece);
                let is_last = !matches!(outcome, Ok(PIECE));
                if sender.send(outcome.map(|_| piece)).is_err() || is_last {
                    return;
                }
            }
        });
        Self { pieces, current: Cursor::default() }
    }
}

impl Read for Ahead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.pieces.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.current.read(buffer)
    }
}
