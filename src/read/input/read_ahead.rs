//! Inflates a member once, from its start to its end, and saves the decoder's state on the way.
//!
//! Where a core is spare, a thread does that ahead of the reader, who is left the checksum and the searches.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use super::decoder::Decoder;
use super::inflater::corrupt;
use crate::support::{Core, ReadError, ReadResult, Source};

pub const STEP: u64 = 256 << 10;
const CHECKPOINTS: u64 = 64;
/// With less left, a thread gains nothing. Nor does it for a reader who wants only the first bytes.
const WORTH_A_THREAD: u64 = 8 * STEP;
/// Waking the reader costs the thread time, so it hands over more than a step at once.
const PIECE_SIZE: u64 = 4 * STEP;
/// Enough to ride out a stretch that is slow to search.
const PIECES_AHEAD: usize = 3;

pub struct ReadAhead {
    /// How many bytes the reader has been given.
    pub position: u64,
    /// In order.
    pub checkpoints: Vec<Decoder>,
    driver: Inflating,
    /// Returned by every later read, so that the error does not depend on which read met it.
    failure: Option<ReadError>,
}

enum Inflating {
    Reader(Stream),
    Thread(InflatingThread),
}

struct Stream {
    archive: Arc<dyn Source>,
    decoder: Decoder,
    size: u64,
    next_checkpoint: u64,
}

struct InflatedPiece {
    bytes: Vec<u8>,
    /// The state before them.
    checkpoint: Option<Decoder>,
}

struct InflatingThread {
    pieces: Receiver<ReadResult<InflatedPiece>>,
    emptied: Sender<Vec<u8>>,
    current: Vec<u8>,
    taken: usize,
}

pub fn checkpoint_distance(size: u64) -> u64 {
    (size / CHECKPOINTS).max(STEP)
}

impl ReadAhead {
    pub fn new(archive: Arc<dyn Source>, decoder: Decoder, size: u64, first_checkpoint: u64) -> Self {
        let stream = Stream { archive, decoder, size, next_checkpoint: first_checkpoint };
        Self { position: 0, checkpoints: Vec::new(), driver: Inflating::Reader(stream), failure: None }
    }

    pub fn fill(&mut self, output: &mut [u8]) -> ReadResult<()> {
        if self.failure.is_none() {
            self.failure = self.advance(output).err();
        }
        self.failure.as_ref().map_or(Ok(()), |error| Err(error.kind.because(error.to_string())))
    }

    fn advance(&mut self, output: &mut [u8]) -> ReadResult<()> {
        if let Inflating::Reader(stream) = &self.driver
            && self.position >= STEP
            && stream.size - self.position >= WORTH_A_THREAD
            && let Some(core) = Core::spare()
        {
            self.hand_to_thread(core);
        }
        match &mut self.driver {
            Inflating::Reader(stream) => self.checkpoints.extend(stream.fill(output)?),
            Inflating::Thread(ahead) => ahead.fill(output, &mut self.checkpoints)?,
        }
        self.position += output.len() as u64;
        Ok(())
    }

    /// The stream is handed over only once the thread exists, since the system may refuse one.
    fn hand_to_thread(&mut self, core: Core) {
        let (give_stream, given_stream) = mpsc::channel::<Stream>();
        let (give_piece, pieces) = mpsc::sync_channel(PIECES_AHEAD);
        let (emptied, buffers) = mpsc::channel::<Vec<u8>>();
        let work = move || {
            let (_core, Ok(mut stream)) = (core, given_stream.recv()) else { return };
            while stream.decoder.position < stream.size {
                let piece = stream.next_piece(buffers.try_recv().unwrap_or_default());
                let has_failed = piece.is_err();
                if give_piece.send(piece).is_err() || has_failed {
                    return;
                }
            }
        };
        if std::thread::Builder::new().spawn(work).is_ok() {
            let ahead = Inflating::Thread(InflatingThread { pieces, emptied, current: Vec::new(), taken: 0 });
            if let Inflating::Reader(stream) = std::mem::replace(&mut self.driver, ahead) {
                let _ = give_stream.send(stream);
            }
        }
    }
}

impl Stream {
    /// Returns the inflater's state before `output`, when one is due to be saved.
    fn fill(&mut self, output: &mut [u8]) -> ReadResult<Option<Decoder>> {
        let mut checkpoint = None;
        if self.decoder.position >= self.next_checkpoint {
            checkpoint = self.decoder.fork();
            self.next_checkpoint = self.decoder.position + checkpoint_distance(self.size);
        }
        self.decoder.fill(&*self.archive, output)?;
        Ok(checkpoint)
    }

    fn next_piece(&mut self, mut bytes: Vec<u8>) -> ReadResult<InflatedPiece> {
        bytes.resize((self.size - self.decoder.position).min(PIECE_SIZE) as usize, 0);
        let checkpoint = self.fill(&mut bytes)?;
        Ok(InflatedPiece { bytes, checkpoint })
    }
}

impl InflatingThread {
    fn fill(&mut self, mut output: &mut [u8], checkpoints: &mut Vec<Decoder>) -> ReadResult<()> {
        while !output.is_empty() {
            if self.taken == self.current.len() {
                let piece = self.pieces.recv().map_err(|_| corrupt())??;
                checkpoints.extend(piece.checkpoint);
                let _ = self.emptied.send(std::mem::replace(&mut self.current, piece.bytes));
                self.taken = 0;
            }
            let length = output.len().min(self.current.len() - self.taken);
            output[..length].copy_from_slice(&self.current[self.taken..][..length]);
            (self.taken, output) = (self.taken + length, &mut output[length..]);
        }
        Ok(())
    }
}
