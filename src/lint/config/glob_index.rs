//! Finds the few of many globs that could match a text, so that a config can have an entry for each file.
//!
//! Trying every glob takes quadratic time: 1.2 s for 10,000 globs and as many paths. `globset` took 12 s for
//! 2,000 of each, and reads `{a,b}` and `[^a]` differently from released configs.

use aho_corasick::AhoCorasick;
use foldhash::HashMap;

use crate::support::Pattern;

/// Each item is filed under the rarest of the literal pieces that a match must hold.
#[derive(Default)]
pub(super) struct GlobIndex {
    pieces: Option<AhoCorasick>,
    /// By piece.
    items: Vec<Vec<usize>>,
    without_piece: Vec<usize>,
}

impl GlobIndex {
    /// An item may have several globs, which must all match.
    pub fn new<'a>(items: impl Iterator<Item = Vec<&'a Pattern>>) -> Self {
        let items = Vec::from_iter(items.map(|globs| Vec::from_iter(globs.into_iter().flat_map(pieces))));
        let mut counts = HashMap::<_, usize>::default();
        items.iter().flatten().for_each(|piece| *counts.entry(*piece).or_default() += 1);
        let (mut filed, mut without_piece) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (item, pieces) in items.iter().enumerate() {
            match pieces.iter().min_by_key(|piece| (counts[*piece], usize::MAX - piece.len())) {
                Some(piece) => filed.entry(*piece).or_default().push(item),
                None => without_piece.push(item),
            }
        }
        let (pieces, filed): (Vec<_>, _) = filed.into_iter().unzip();
        match Some(pieces)
            .filter(|pieces| !pieces.is_empty())
            .and_then(|pieces| AhoCorasick::new(pieces).ok())
        {
            Some(pieces) => Self { pieces: Some(pieces), items: filed, without_piece },
            None => Self { without_piece: (0..items.len()).collect(), ..Self::default() },
        }
    }

    /// In order.
    pub fn candidates(&self, texts: &[&str]) -> Vec<usize> {
        let mut candidates = self.without_piece.clone();
        if let Some(pieces) = &self.pieces {
            for found in texts.iter().flat_map(|text| pieces.find_overlapping_iter(text)) {
                candidates.extend(&self.items[found.pattern().as_usize()]);
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}

/// None holds a `/`, since `**/` can match nothing.
fn pieces(glob: &Pattern) -> impl Iterator<Item = &str> {
    let before_class = glob.as_str().split('[').next().unwrap_or_default();
    before_class.split(['*', '?', '/']).filter(|piece| !piece.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_glob_that_matches_is_left_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |parts: &[&str]| {
            String::from_iter((0..random.usize(1..6)).map(|_| *random.choice(parts).unwrap()))
        };
        let parts = ["a", "b", "ab", "/", "*", "?", "**/", "[ab]", "[!a]", "[]]", "]"];
        let globs = Vec::from_iter((0..500).filter_map(|_| text(&parts).parse::<Pattern>().ok()));
        let (index, mut spared) = (GlobIndex::new(globs.iter().map(|glob| vec![glob])), 0);
        for _ in 0..300 {
            let path = text(&["a", "b", "/", "]"]);
            let candidates = index.candidates(&[&path]);
            for (_, glob) in globs.iter().enumerate().filter(|(item, _)| !candidates.contains(item)) {
                assert!(!glob.matches_path(&path), "{glob:?} {path}");
                spared += 1;
            }
        }
        assert!(spared > 10_000);
    }
}
