//! The one pass over a file's bytes, which every scanner shares so that a member is inflated once.

use crate::read::elf::Region;
use crate::support::{ReadResult, Source, Window};

/// Longer than anything that a scanner looks for, so that nothing hides across two pieces.
pub const OVERLAP: usize = 128;

/// Some bytes of a region. Pieces overlap, so a scanner may meet the same bytes twice.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    /// Where they start in the file.
    pub offset: u64,
    pub region: &'a Region,
}

pub trait Scanner {
    /// May claim a structure by returning its offset in the piece. Later scanners then do not see the
    /// structure.
    fn search(&mut self, piece: Piece) -> Option<usize>;

    /// Reads the claimed structure at `start`, and gives a later offset for the pass to resume at.
    fn read_claimed(&mut self, _window: &mut Window, start: u64) -> ReadResult<u64> {
        Ok(start + 1)
    }
}

pub fn run(source: &dyn Source, regions: &[Region], scanners: &mut [&mut dyn Scanner]) -> ReadResult<()> {
    let mut window = Window::new(source);
    let mut position = 0;
    for region in regions {
        position = position.max(region.bytes.start);
        while position < region.bytes.end {
            let left = region.bytes.end - position;
            let buffered = window.at(position, 2 * OVERLAP)?;
            let mut bytes = &buffered[..left.min(buffered.len() as u64) as usize];
            let settled = if bytes.len() as u64 == left { bytes.len() } else { bytes.len() - OVERLAP };
            let mut claim: Option<(usize, usize)> = None;
            for (number, scanner) in scanners.iter_mut().enumerate() {
                if let Some(place) = scanner.search(Piece { bytes, offset: position, region })
                    && claim.is_none_or(|(earlier, _)| place < earlier)
                {
                    claim = Some((place, number));
                    bytes = &bytes[..bytes.len().min(place + OVERLAP)];
                }
            }
            position = match claim {
                Some((place, number)) => {
                    scanners[number].read_claimed(&mut window, position + place as u64)?
                }
                None => position + settled as u64,
            };
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use memchr::memmem;

    use super::*;

    /// Looks for a word, and takes the given number of bytes from there on as its own.
    struct Word {
        text: &'static [u8],
        claims: Option<u64>,
        claimed: Vec<u64>,
        is_seen: bool,
    }

    fn word(text: &'static [u8], claims: Option<u64>) -> Word {
        Word { text, claims, claimed: Vec::new(), is_seen: false }
    }

    impl Scanner for Word {
        fn search(&mut self, piece: Piece) -> Option<usize> {
            let place = memmem::find(piece.bytes, self.text)?;
            self.is_seen = true;
            self.claims.map(|_| place)
        }

        fn read_claimed(&mut self, _: &mut Window, start: u64) -> ReadResult<u64> {
            self.claimed.push(start);
            Ok(start + self.claims.unwrap())
        }
    }

    fn scan(words: &[(usize, &[u8])], bytes: std::ops::Range<u64>, scanners: &mut [&mut dyn Scanner]) {
        let mut file = vec![0; 1 << 20];
        for (at, word) in words {
            file[*at..at + word.len()].copy_from_slice(word);
        }
        run(&file, &[Region { bytes, code_for: None, has_data: true, is_executable: false }], scanners)
            .unwrap();
    }

    #[test]
    fn nothing_hides_across_two_windows() {
        for at in (256 << 10) - 2 * OVERLAP..(256 << 10) + 8 {
            let mut scanner = word(b"needle", Some(6));
            scan(&[(at, b"needle")], 0..1 << 20, &mut [&mut scanner]);
            assert_eq!(scanner.claimed, [at as u64]);
        }
    }

    #[test]
    fn bytes_outside_the_regions_are_not_searched() {
        let mut scanner = word(b"needle", Some(6));
        scan(&[(10, b"needle"), (994, b"needle"), (1000, b"needle")], 11..1000, &mut [&mut scanner]);
        assert_eq!(scanner.claimed, [994]);
    }

    #[test]
    fn a_claimed_structure_is_kept_from_later_scanners() {
        let (mut boxes, mut inside, mut after) =
            (word(b"box", Some(5000)), word(b"inside", None), word(b"after", None));
        let words: [(_, &[u8]); 3] = [(100, b"box"), (2000, b"inside"), (6000, b"after")];
        scan(&words, 0..1 << 20, &mut [&mut boxes, &mut inside, &mut after]);
        assert!(boxes.claimed == [100] && !inside.is_seen && after.is_seen);
    }

    #[test]
    fn the_earliest_claim_of_any_scanner_comes_first() {
        let (mut late, mut early) = (word(b"late", Some(4)), word(b"early", Some(5)));
        scan(&[(100, b"early"), (150, b"late")], 0..1 << 20, &mut [&mut late, &mut early]);
        assert!(early.claimed == [100] && late.claimed == [150]);
    }
}
